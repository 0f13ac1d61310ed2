"""What the tools and routes answer about tasks and groups."""

from datetime import datetime
from functools import cached_property
from typing import Any, Literal
from uuid import UUID

from pydantic import Field, computed_field

from branchyard.contract.arguments import StoredRequest, TaskUntil, Until
from branchyard.contract.changes import ChangeSummary
from branchyard.contract.evidence import GroupEvidence, ResultEvidence, Verdict
from branchyard.contract.office.network import HostUse
from branchyard.contract.values.fields import View
from branchyard.errors import Conflict

State = Literal["pending", "running", "completed", "failed", "cancelled", "timed_out"]
LIVE: tuple[State, ...] = ("pending", "running")


class Maker(View):
    """Who did a task, as the seat stood when it started. All null for a task that an earlier release stored."""

    agent: str | None = Field(default=None, description="The named agent, or null for the seat's own.")
    harness: str | None = None
    model: str | None = Field(default=None, description="API:NAME")

    @property
    def made_by(self) -> str:
        """Such as `codex:openai:gpt-5`, after the agent's name if that says anything more."""
        exact = ":".join(filter(None, (self.harness, self.model)))
        return f"{self.agent} ({exact})" if self.agent and not exact.startswith(self.agent) else exact


class Progress(Maker):
    """What is known of a task without opening its request or result."""

    state: State
    reason: str | None
    waiting_for: str | None
    deadline: datetime
    started_at: datetime | None
    finished_at: datetime | None
    cleaned_at: datetime | None
    run_seconds: float | None
    input_tokens: int
    output_tokens: int
    cached_input_tokens: int = Field(default=0, description="The part of input_tokens that was read from a cache.")
    cost_usd: float | None = Field(default=None, description="Null if its model's price is unknown.")
    result_sha256: str | None
    changes: ChangeSummary | None
    checks: list[Verdict]
    checks_pending: int
    comparing: bool = Field(description="It keeps its slot for cross-checks, scores or the judge.")
    evidence: ResultEvidence

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool | None:
        """Whether it completed and passed its checks, if it has any. Null until that is known."""
        if self.state in LIVE or self.checks_pending:
            return None
        return self.state == "completed" and all(verdict.passed for verdict in self.checks)

    @property
    def busy(self) -> bool:
        return self.passed is None or self.comparing

    @property
    def outcome(self) -> str:
        """Its state for a person, who would read "completed" as a success."""
        if self.state != "completed":
            return self.state
        if self.busy:
            return "checking" if self.checks_pending else "comparing"
        if any(verdict.outcome == "failed" for verdict in self.checks):
            return "checks failed"
        return "completed" if self.passed else "checks not passed"


class AlternativeView(Progress):
    name: str
    task_run_id: UUID
    output_preview: str
    output_truncated: bool
    error_preview: str
    error_truncated: bool
    artifact_count: int
    artifact_bytes: int
    artifacts_sha256: str | None
    last_log_line: str
    rank: int | None = None
    rank_reason: str | None = None
    identical_to: UUID | None = None


class Selection(View):
    task_run_id: UUID
    result_sha256: str
    selected_at: datetime


class SelectionRecord(Selection):
    revision: int
    generation: int


class Comparison(View):
    id: UUID
    request_id: UUID
    workflow_id: str
    parent_execution_id: UUID
    snapshot_sha256: str
    input_file_count: int
    created_at: datetime
    revision: int
    all_terminal: bool
    all_checked: bool
    selection: Selection | None
    alternatives: list[AlternativeView]
    evidence: GroupEvidence
    advice: str | None = None
    cost_usd: float | None = Field(default=None, description="With the judge's. Null if any part is unknown.")
    judge_cost_usd: float | None = 0

    def best(self) -> AlternativeView:
        """The alternative that ranks first. Refuses unless it also passed its checks."""
        if not self.all_checked:
            raise Conflict("the group has not ended, so nothing ranks first yet; wait for it", reason="not_ranked")
        if (first := next((each for each in self.alternatives if each.rank == 1), None)) is None:
            raise Conflict("no alternative has a rank; choose one by name", reason="not_ranked")
        if not first.passed:
            message = f"{first.name!r} ranks first, but {first.rank_reason}; to select it all the same, name it"
            raise Conflict(message, reason="checks_failed")
        return first

    def has_reached(self, until: Until) -> bool:
        return {
            "all_terminal": self.all_terminal,
            # Once all have ended without one completing, waiting longer cannot help.
            "any_completed": self.all_terminal or any(each.state == "completed" for each in self.alternatives),
            "checked": self.all_checked,
            "cleaned": all(each.cleaned_at for each in self.alternatives),
        }[until]


class WithRequest(View):
    # Exactly the fields that were stored, so that a caller can recompute the digests.
    request: dict[str, Any]

    @cached_property
    def asked(self) -> StoredRequest:
        """`request`, typed and with its defaults filled in."""
        return StoredRequest.model_validate(self.request)


class GroupDetail(WithRequest, Comparison):
    history: list[SelectionRecord]


class AlternativeState(Maker):
    name: str
    task_run_id: UUID
    state: State
    passed: bool | None = Field(default=None, description="As in a comparison.")

    @property
    def outcome(self) -> str:
        if self.state != "completed" or self.passed:
            return self.state
        return "checking" if self.passed is None else "checks not passed"


class GroupSummary(View):
    id: UUID
    seat_id: UUID
    created_at: datetime
    handoff_preview: str
    # The working tree from which it was started, if the caller said.
    project: str | None = None
    all_terminal: bool
    selected: str | None
    cost_usd: float | None = None
    alternatives: list[AlternativeState]


class GroupPage(View):
    branches: list[GroupSummary]
    next_cursor: UUID | None


class ArtifactSize(View):
    path: str
    bytes: int


class TaskView(Progress):
    id: UUID
    parent_execution_id: UUID
    output: str
    output_truncated: bool
    error: str
    error_truncated: bool
    artifacts: list[ArtifactSize]
    artifacts_truncated: bool
    next_offset: int | None


class TextPage(View):
    """One page of an artifact, of the log or of the checks' output."""

    path: str | None = None
    content: str
    truncated: bool
    next_offset: int | None


class TaskSummary(View):
    id: UUID
    parent_seat_id: UUID
    parent_execution_id: UUID
    parent_generation: int
    group_id: UUID | None
    state: State
    created_at: datetime
    deadline: datetime
    finished_at: datetime | None
    cleaned_at: datetime | None


class TaskPage(View):
    task_runs: list[TaskSummary]
    next_cursor: UUID | None


class TaskDetail(WithRequest, TaskSummary, Progress):
    result: dict[str, Any] | None
    hosts: list[HostUse] = Field([], description="What its work and its checks have asked the proxy for so far.")

    def has_reached(self, until: TaskUntil) -> bool:
        return not self.busy if until == "checked" else self.cleaned_at is not None


class LogPage(View):
    text: str
    next_offset: int
    size: int
    ended: bool


class CancelRequested(View):
    id: UUID
    status: Literal["cancel_requested"] = "cancel_requested"
