from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import CheckConstraint, Index, String, UniqueConstraint, text
from sqlmodel import Field, SQLModel

from branchyard.contract.views import State
from branchyard.store.db.tables.columns import counter, document, moment, owner


class Start(SQLModel):
    """One accepted request. Its id is that of the group or single task that it made."""

    id: UUID = Field(primary_key=True)
    seat_id: UUID = owner("seats.id")
    request: dict[str, Any] = document()
    request_sha256: str
    dispatched_at: datetime | None = moment()


class Starts(Start, table=True):
    __tablename__ = "starts"
    __table_args__ = (Index("starts_by_seat", "seat_id"),)


class TaskRun(SQLModel):
    """Small on purpose: requests, results and logs live apart, so that comparing never reads them."""

    id: UUID = Field(primary_key=True)
    seat_id: UUID = owner("seats.id")
    start_id: UUID = owner("starts.id")
    position: int
    # Null for a single task.
    name: str | None
    parent_execution_id: UUID
    parent_generation: int = counter()
    state: State = Field(sa_type=String)
    reason: str | None
    waiting_for: str | None
    lost_sandboxes: int
    created_at: datetime = moment()
    deadline: datetime = moment()
    started_at: datetime | None = moment()
    finished_at: datetime | None = moment()
    cleaned_at: datetime | None = moment()
    run_seconds: float | None
    input_tokens: int = counter()
    output_tokens: int = counter()
    cached_input_tokens: int = counter()
    # Null once a call had no known price.
    cost_usd: float | None
    # Null for the seat's own harness and model.
    agent: str | None
    harness: str | None
    model: str | None
    log_bytes: int
    last_log_line: str
    result_sha256: str | None
    output_preview: str
    output_truncated: bool
    error_preview: str
    error_truncated: bool
    artifact_count: int
    artifact_bytes: int
    artifacts_sha256: str | None
    changes: dict[str, Any] | None = document()
    checks: list[dict[str, Any]] = document()
    checks_pending: int
    # It keeps its slot after its own checks, for cross-checks, scores or the judge.
    comparing: bool
    evidence: dict[str, Any] = document()
    # What its sandboxes have asked the proxy for.
    hosts: list[dict[str, Any]] = document()

    @property
    def busy(self) -> bool:
        """Whether it has work or check runs still to come."""
        return not self.finished_at or self.checks_pending > 0 or self.comparing


class TaskRuns(TaskRun, table=True):
    __tablename__ = "task_runs"
    __table_args__ = (
        UniqueConstraint("start_id", "position", name="one_task_per_position"),
        CheckConstraint("(state IN ('pending', 'running')) = (finished_at IS NULL)", name="live_until_finished"),
        CheckConstraint("(finished_at IS NULL) = (result_sha256 IS NULL)", name="every_ending_has_a_result"),
        CheckConstraint(
            "cleaned_at IS NULL OR (finished_at IS NOT NULL AND checks_pending = 0 AND NOT comparing)",
            name="cleaned_comes_last",
        ),
        Index("tasks_by_seat", "seat_id", "created_at", "id"),
        Index("tasks_in_slots", "seat_id", "deadline", postgresql_where=text("cleaned_at IS NULL")),
        Index("tasks_by_patch", text("(changes ->> 'patch_sha256')"), postgresql_where=text("changes IS NOT NULL")),
    )


class Save(SQLModel):
    """The latest changes that a running task has sent. Its ending deletes the row."""

    task_run_id: UUID = owner("task_runs.id", primary_key=True)
    # The runner counts its saves, so that one which was delayed cannot replace a newer one.
    number: int
    changes: dict[str, Any] = document()


class SavedChanges(Save, table=True):
    __tablename__ = "saved_changes"


class TaskResults(SQLModel, table=True):
    __tablename__ = "task_results"

    task_run_id: UUID = owner("task_runs.id", primary_key=True)
    result: dict[str, Any] = document()
    traits: dict[str, Any] = document()


class TaskLogs(SQLModel, table=True):
    __tablename__ = "task_logs"

    task_run_id: UUID = owner("task_runs.id", primary_key=True)
    # 0 for the work's own log.
    check_run: int = Field(primary_key=True)
    end_byte: int = Field(primary_key=True)
    text: str


class Sandbox(SQLModel):
    """Committed before the sandbox is created, and deleted only when it is confirmed gone."""

    id: UUID = Field(primary_key=True)
    seat_id: UUID = owner("seats.id")
    role: Literal["spare", "work", "check"] = Field(sa_type=String)
    task_run_id: UUID | None = owner("task_runs.id")
    deadline: datetime = moment()
    runtime_id: str | None
    nonce_sha256: str | None
    claimed_at: datetime | None = moment()
    retired_at: datetime | None = moment()
    # Set while the runtime has no room for this sandbox: the time at which to remove the next spare to make room.
    room_due_at: datetime | None = moment()
    # Made as a spare without the seat's preloaded harness, and so of no use for its work.
    for_checks: bool


class Sandboxes(Sandbox, table=True):
    __tablename__ = "sandboxes"
    __table_args__ = (
        Index("one_live_sandbox_at_a_time", "task_run_id", unique=True, postgresql_where=text("retired_at IS NULL")),
        Index("sandboxes_by_task", "task_run_id"),
        CheckConstraint("(role = 'spare') = (task_run_id IS NULL)", name="spares_hold_no_task"),
        Index("sandboxes_by_seat", "seat_id"),
    )
