"""The arguments of each tool."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from branchyard.contract.briefing import BRIEFING_BYTES, HANDOFF_BYTES, HandoffRest, RoundContext
from branchyard.contract.office.network import SETUP_HOSTS, Hosts
from branchyard.contract.origin import Origin
from branchyard.contract.values.fields import (
    KIB,
    Folder,
    Id,
    Input,
    Line,
    Name,
    RelativePath,
    Sha256,
    check_distinct,
    text,
)
from branchyard.contract.values.patterns import pattern_from_top
from branchyard.runner.messages import FileText

FILE_COUNT = 64
INPUT_BYTES = 256 * KIB
CHECK_COUNT = 8
DEFAULT_TIMEOUT_SECONDS = 600
GROUP_PREFIX_PATTERN = r"^[0-9a-fA-F-]{1,36}$"

Until = Literal["all_terminal", "any_completed", "checked", "cleaned"]
TaskUntil = Literal["checked", "cleaned"]
AgentName = Annotated[Line, text(128)]
Goal = Literal["minimize", "maximize"]
Offset = Annotated[int, Field(ge=0, le=2**31 - 1, description="The next_offset of the previous page.")]


class TextFile(Input):
    path: RelativePath
    content: Annotated[str, text(INPUT_BYTES, blank=True)]


def _check_inputs(files: list[TextFile]) -> list[TextFile]:
    check_distinct([file.path for file in files])
    size = sum(len(file.path.encode()) + len(file.content.encode()) for file in files)
    if size > INPUT_BYTES:
        raise ValueError(f"hold {size} bytes with their paths, over the limit of {INPUT_BYTES}; send fewer")
    return files


class Score(Input):
    command: Annotated[str, text(KIB)] = Field(description="The last number on its standard output is the score.")
    goal: Goal
    runs: int = Field(1, ge=1, le=25, description="The median of this many runs counts.")


class StartArguments(Input):
    """What starting a group and starting a single task have in common."""

    request_id: Id = Field(description="A new UUID. Send the same one to retry: that starts nothing twice.")
    input_files: Annotated[list[TextFile], Field(max_length=FILE_COUNT), AfterValidator(_check_inputs)] = Field(
        [], description="Text files for the workspace: at most 64, and 256 KiB with their paths."
    )
    artifact_paths: Annotated[list[RelativePath], Field(max_length=FILE_COUNT), AfterValidator(check_distinct)] = Field(
        [], description="Text files to bring back, 256 KiB together. A missing one fails the run."
    )
    timeout_seconds: int = Field(
        DEFAULT_TIMEOUT_SECONDS, ge=1, le=2**31, description="At most 1200, unless the seat allows more."
    )
    snapshot: Sha256 | None = Field(
        None, description="A stored repository to work in. The result then holds the changes made to it."
    )
    folder: Folder = Field(
        "",
        description="Where in the workspace workers and checks start. protect is relative to it;"
        " input_files and artifact_paths stay relative to the top.",
    )
    origin: Origin | None = Field(None, description="As snapshots.create gave it.")
    follows: Id | None = Field(
        None, description="For a later round: the task run whose result the snapshot includes. Apply brings both."
    )
    checks: list[Annotated[str, text(KIB)]] = Field(
        [], max_length=CHECK_COUNT, description="Shell commands that judge each result in a fresh sandbox."
    )
    protect: list[Line] = Field(
        [],
        max_length=FILE_COUNT,
        description="More files to restore before the checks run, as in .gitignore. The usual tests always are.",
    )
    check_timeout_seconds: int = Field(DEFAULT_TIMEOUT_SECONDS, ge=1, le=2**31, description="For each check.")
    junit: list[Line] = Field(
        [], max_length=CHECK_COUNT, description="Globs of the checks' JUnit XML. Not needed for pytest, vitest or Node."
    )
    baseline: Id | bool = Field(
        True, description="Whether to run the checks on the untouched inputs too, or the checks_only task that did."
    )
    score: Score | None = Field(None, description="Ranks the results that pass by a number.")
    setup: Annotated[str, text(4 * KIB)] | None = Field(
        None, description="A shell command that installs the snapshot's dependencies. A setup_only task caches it."
    )
    network: Hosts = Field([], description="Hosts that workers and checks may reach. `setup` opens setup's hosts.")

    @model_validator(mode="after")
    def _setup_hosts_need_a_setup(self) -> Self:
        if SETUP_HOSTS in self.network and not self.setup:
            raise ValueError("network: `setup` opens the hosts that the setup command reached, and there is none")
        return self

    @property
    def original(self) -> str | None:
        return self.origin.original if self.origin else None

    @property
    def protect_from_top(self) -> list[str]:
        return [pattern_from_top(pattern, self.folder) for pattern in self.protect]


class GroupOptions(Input):
    cross_check: bool = Field(True, description="Where the checks leave a tie, run each one's tests on the others.")
    first_pass: bool = Field(False, description="Cancel the rest as soon as one passes every check.")
    judge: bool = Field(False, description="Ask the seat's model to order those that are still level.")
    max_cost_usd: float | None = Field(
        None, gt=0, le=10**6, description="Refuse model calls once the group has cost this many US dollars."
    )


class Alternative(Input):
    name: Name = Field(description="A short label, unique in the group; at most 64 bytes.")
    prompt: Annotated[str, text(8 * KIB)] = Field(description="This approach alone; at most 8 KiB.")
    # Left out when unused, so that a plain request's digest does not depend on it.
    agent: AgentName | None = Field(
        None, exclude_if=lambda name: name is None, description="One of the seat's named agents, if it has any."
    )


class Briefing(Input):
    handoff: str = ""
    handoff_rest: HandoffRest = Field("", description="The rest of a task that is too long for handoff.")
    context: RoundContext | None = Field(None, description="For a later round: what the earlier ones did.")

    @property
    def task(self) -> str:
        return self.handoff + self.handoff_rest


class StartGroup(Briefing, GroupOptions, StartArguments):
    handoff: Annotated[str, text(HANDOFF_BYTES)] = Field(
        description="The task, and all that every worker must know; at most 8 KiB."
    )
    alternatives: list[Alternative] = Field(
        min_length=1, max_length=4, description="Two to four; with follows, also one."
    )

    @model_validator(mode="after")
    def _only_a_follow_up_is_alone(self) -> Self:
        if len(self.alternatives) == 1 and not self.follows:
            raise ValueError("alternatives: a group has 2 to 4; only a follow-up may have one")
        return self

    @model_validator(mode="after")
    def _briefing_fits(self) -> Self:
        if self.context and (size := self.context.size + len(self.task.encode())) > BRIEFING_BYTES:
            raise ValueError(f"context: is {size} bytes with the task, over the limit of {BRIEFING_BYTES}; shorten it")
        return self

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        folded = [alternative.name.casefold() for alternative in self.alternatives]
        for position, alternative in enumerate(self.alternatives):
            if folded[position] in folded[:position]:
                raise ValueError(
                    f"alternatives[{position}].name: {alternative.name!r} is used twice;"
                    " names must be unique, whatever their case"
                )
        return self

    @model_validator(mode="after")
    def _first_pass_can_work(self) -> Self:
        if self.first_pass and not (self.checks and self.baseline):
            raise ValueError("first_pass: needs checks, and their baseline to show that they fail before any change")
        if self.first_pass and (self.score or self.judge):
            raise ValueError("first_pass: leaves one result, so there is nothing to score or judge; choose one of them")
        return self


class StartTask(StartArguments):
    prompt: Annotated[str, text(32 * KIB)] = Field(description="The whole task; at most 32 KiB.")
    checks_only: bool = Field(False, description="Do no work: run the checks on the untouched inputs.")
    setup_only: bool = Field(False, description="Do no work: run setup, and cache what it leaves.")

    @model_validator(mode="after")
    def _setup_runs_alone(self) -> Self:
        if self.setup_only and not self.setup:
            raise ValueError("setup_only: needs setup")
        if self.setup_only and (self.checks or self.checks_only or self.score or self.artifact_paths):
            raise ValueError("setup_only: takes no checks, score or artifact_paths")
        if self.setup_only and (self.follows or self.original):
            raise ValueError("setup_only: a later round's snapshot holds a worker's changes; use the first round's")
        return self


class StoredRequest(Briefing, GroupOptions, StartArguments):
    """An accepted start, read back. One alternative's copy has its own name and prompt, and no `alternatives`."""

    # A newer server may have stored fields that this client does not know.
    model_config = ConfigDict(extra="ignore")

    alternatives: list[Alternative] = []
    name: str | None = None
    agent: str | None = None
    prompt: str = ""
    checks_only: bool = False
    setup_only: bool = False
    # The server adds these: a setup task's cache key, or else the task whose setup this start begins with.
    setup_key: str | None = None
    setup_task_run_id: Id | None = None
    setup_outdated: bool = False

    @property
    def input_texts(self) -> list[FileText]:
        return [FileText(path=file.path, content=file.content) for file in self.input_files]


class ById(Input):
    id: Id


class Wait(ById):
    until: Until = "all_terminal"
    timeout_seconds: float = Field(30, ge=0, le=45)


class Select(ById):
    task_run_id: Id
    expected_revision: int = Field(description="The revision in the comparison that you read.")
    expected_result_sha256: Annotated[str, text(KIB, blank=True)] = Field(
        description="That alternative's result_sha256 in the same comparison."
    )


class ListGroups(Input):
    limit: int = Field(20, ge=1, le=200)
    cursor: Id | None = Field(None, description="The next_cursor of the previous page.")
    prefix: Annotated[str, Field(pattern=GROUP_PREFIX_PATTERN)] | None = Field(
        None, description="Only groups whose id begins so."
    )


class GetTask(ById):
    artifact_path: RelativePath | None = Field(None, description="Read this artifact.")
    part: Literal["output", "error", "artifacts", "checks", "log"] = Field(
        "output", description="What offset pages through, when no artifact_path is given."
    )
    offset: Offset = 0


class GetDiff(ById):
    task_run_id: Id
    other_task_run_id: Id | None = Field(None, description="Show the way from the first result to this one.")
    all_rounds: bool = Field(False, description="Include the earlier rounds: all that branches.apply would write.")
    path: Annotated[str, text(4 * KIB, blank=True)] | None = Field(None, description="Only this file.")
    part: Literal["patch", "files"] = Field("patch", description="What offset pages through.")
    offset: Offset = 0
