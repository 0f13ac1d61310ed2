"""How a task and its checks end. The first ending wins, and a passed deadline comes before any other."""

from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from branchyard.contract.arguments import TextFile
from branchyard.contract.changes import Changes, ChangeSummary
from branchyard.contract.evidence import ResultEvidence, Work
from branchyard.contract.values.digests import digest
from branchyard.contract.values.excerpts import head
from branchyard.contract.views import State
from branchyard.evidence import verdicts
from branchyard.evidence.contest import SHARED_KINDS
from branchyard.evidence.traits import Traits
from branchyard.store.checks import progress, runs
from branchyard.store.db.database import Database
from branchyard.store.db.locks import LockedSeat, lock_seat
from branchyard.store.db.notifications import WORKFLOW_NEEDED, reached
from branchyard.store.db.session import Session
from branchyard.store.db.tables.tasks import TaskRun
from branchyard.store.network import uses
from branchyard.store.tasks import saves, tasks

OUTPUT_PREVIEW_BYTES = 256
ERROR_PREVIEW_BYTES = 128
# The test of cleaned_at is redundant, but lets Postgres use the small index of tasks that hold a slot.
OVERDUE = "cleaned_at IS NULL AND finished_at IS NULL AND deadline <= statement_timestamp()"
RETIRE = "UPDATE sandboxes SET retired_at = clock_timestamp() WHERE {} AND retired_at IS NULL RETURNING id"


@dataclass(frozen=True)
class Ending:
    state: State
    reason: str | None = None
    error: str = ""
    output: str = ""
    artifacts: list[TextFile] = field(default_factory=list)
    changes: Changes | None = None
    exit_code: int | None = None
    # For the ranking. Neither is part of the result.
    work: Work | None = None
    traits: Traits = field(default_factory=Traits)

    def result(self) -> dict[str, Any]:
        return {
            "output": self.output,
            "error": self.error,
            "artifacts": [artifact.model_dump() for artifact in self.artifacts],
            **({"reason": self.reason} if self.reason else {}),
            **({"exit_code": self.exit_code} if self.exit_code else {}),
            **({"changes": self.changes.model_dump(mode="json")} if self.changes else {}),
        }


@dataclass(frozen=True)
class CheckEnding:
    exit_code: int | None = None
    reason: str | None = None
    output: str = ""
    seconds: float = 0
    restored: list[str] = field(default_factory=list)
    report_promised: bool = False


TIMED_OUT = Ending("timed_out", "timed_out", "the deadline passed before the work ended")
# The reason of a task that a person or a caller cancelled.
CANCELLED = "cancelled"
FROM_A_SAVE = "Its changes are those that it last saved."


async def end(tx: Session, seat: LockedSeat, task: TaskRun, ending: Ending) -> None:
    """Record the ending and revoke the sandbox. `task` must have been read under the seat's lock."""
    if task.finished_at:
        return
    ending = _effective_ending(seat, task, ending)
    # A task that completes without changes has no snapshot, and so no save.
    saved = await saves.take(tx, task) if ending.changes or ending.state != "completed" else None
    if saved and not ending.changes:
        ending = replace(ending, changes=saved, error=f"{ending.error}\n{FROM_A_SAVE}")
    result = ending.result() | uses.in_result(task.hosts)
    output, error = head(ending.output, OUTPUT_PREVIEW_BYTES), head(ending.error, ERROR_PREVIEW_BYTES)
    changes = ending.changes and Jsonb(ending.changes.model_dump(include=set(ChangeSummary.model_fields)))
    finished_at = min(seat.now, task.deadline)
    (found,) = await tx.rows(
        """
        WITH result AS (INSERT INTO task_results VALUES ($1, $2, $19)),
             task AS (
                UPDATE task_runs SET
                    state = $3, reason = $4, waiting_for = NULL, finished_at = $5, run_seconds = $6,
                    result_sha256 = $7, output_preview = $8, output_truncated = $9, error_preview = $10,
                    error_truncated = $11, artifact_count = $12, artifact_bytes = $13, artifacts_sha256 = $14,
                    changes = $15, checks_pending = $16, comparing = $17, evidence = $18
                WHERE id = $1),
             retired AS (
                UPDATE sandboxes SET retired_at = $5 WHERE task_run_id = $1 AND retired_at IS NULL RETURNING id)
        SELECT (SELECT id FROM retired) AS retired,
               NOT EXISTS (SELECT FROM task_runs WHERE start_id = $20 AND id <> $1 AND finished_at IS NULL) AS is_last
        """,
        *(task.id, Jsonb(result), ending.state, ending.reason, finished_at),
        task.started_at and round((finished_at - task.started_at).total_seconds(), 3),
        *(digest(result), output, output != ending.output, error, error != ending.error),
        *(len(ending.artifacts), sum(len(artifact.content.encode()) for artifact in ending.artifacts)),
        digest(result["artifacts"]) if ending.artifacts else None,
        changes,
        *((task.checks_pending, task.comparing) if ending.state == "completed" else (0, False)),
        Jsonb(ResultEvidence(work=ending.work).model_dump(exclude_defaults=True)),
        Jsonb(ending.traits.model_dump(exclude_defaults=True)),
        task.start_id,
    )
    tx.announce(task.start_id, *filter(None, [found["retired"]]))
    if saved and ending.changes and saved.patch_sha256 != ending.changes.patch_sha256:
        await saves.delete_if_unused(tx, task, saved)
    if task.checks_pending or task.comparing or changes:
        await progress.advance(tx, seat, task)
    elif found["is_last"]:
        tx.announce(WORKFLOW_NEEDED, reached(task.start_id, "all_terminal"), reached(task.start_id, "checked"))


def _effective_ending(seat: LockedSeat, task: TaskRun, ending: Ending) -> Ending:
    """A passed deadline, or an earlier `ask_to_stop`, decides the state. The changes are kept either way."""
    if task.deadline <= seat.now and ending.state != "timed_out":
        ending = replace(TIMED_OUT, changes=ending.changes)
    elif task.reason and ending.state != "cancelled" and task.deadline > seat.now:
        state: State = "cancelled" if task.reason == CANCELLED else "failed"
        ending = Ending(state, task.reason, task.error_preview, ending.output, changes=ending.changes)
    if ending.state == "timed_out" and task.waiting_for:
        return replace(ending, error=f"{ending.error}\n{task.waiting_for}")
    return ending


async def ask_to_stop(tx: Session, task: TaskRun, reason: str, message: str) -> None:
    """End the task once its runner has reported its changes. Until then it is running, and has a reason."""
    tx.announce(
        *await tx.values(
            """
            WITH task AS (UPDATE task_runs SET reason = $2, error_preview = $3
                          WHERE id = $1 AND finished_at IS NULL AND reason IS NULL)
            SELECT id FROM sandboxes WHERE task_run_id = $1
            """,
            *(task.id, reason, head(message, ERROR_PREVIEW_BYTES)),
        )
    )


async def end_check(tx: Session, seat: LockedSeat, task: TaskRun, ending: CheckEnding) -> None:
    """Record how the task's current check run ended, and revoke its sandbox."""
    retired = await tx.values(
        f"""
        WITH task AS (UPDATE task_runs SET waiting_for = NULL WHERE id = $1 AND waiting_for IS NOT NULL),
             run AS (UPDATE check_runs SET ended = true, exit_code = $2, reason = $3, output = $4, seconds = $5,
                                           restored = $6, report_promised = $7
                     WHERE task_run_id = $1 AND number = ({runs.CURRENT.format("number")}))
        {RETIRE.format("task_run_id = $1")}
        """,
        *(task.id, ending.exit_code, ending.reason, ending.output, round(ending.seconds, 3)),
        *(Jsonb(ending.restored), ending.report_promised),
    )
    tx.announce(*retired)
    contest = await progress.advance(tx, seat, task)
    if winner := contest.first_to_pass():
        for loser in contest.entrants:
            if not loser.passed:
                await _cancel_by_id(tx, seat, loser.id, "first_pass", f"{winner.name} passed every check first")


async def cancel(tx: Session, seat: LockedSeat, task: TaskRun, reason: str, message: str) -> None:
    tx.announce(WORKFLOW_NEEDED)
    if not task.finished_at:
        await end(tx, seat, task, Ending("cancelled", reason, f"cancelled: {message}"))
    elif task.busy:
        await _cancel_checks(tx, seat, task, f"cancelled: {message}")


async def _cancel_checks(tx: Session, seat: LockedSeat, task: TaskRun, message: str) -> None:
    """A run that belongs to the whole start, such as the baseline, is deleted so that a sibling takes it over."""
    commands = (await tasks.request_of(tx, task)).checks[len(task.checks) :]
    await tx.run(
        """
        WITH shared AS (DELETE FROM check_runs WHERE task_run_id = $1 AND NOT ended AND kind = ANY($2)),
             own AS (UPDATE check_runs SET ended = true, reason = 'cancelled'
                     WHERE task_run_id = $1 AND NOT ended AND kind <> ALL($2))
        UPDATE task_runs SET checks = checks || $3, checks_pending = 0, comparing = false, waiting_for = NULL
        WHERE id = $1
        """,
        *(task.id, list(SHARED_KINDS), Jsonb([verdicts.cancelled(command, message) for command in commands])),
    )
    await retire_sandboxes(tx, "task_run_id = $1", task.id)
    await progress.advance(tx, seat, task)


async def _cancel_by_id(tx: Session, seat: LockedSeat, task_id: UUID, reason: str, message: str) -> None:
    """Reads the row afresh, since cancelling one task can move its siblings' checks on."""
    await cancel(tx, seat, await tasks.get(tx, seat.id, task_id), reason, message)


async def cancel_all(tx: Session, seat: LockedSeat, reason: str, message: str) -> None:
    for task_id in await tx.values("SELECT id FROM task_runs WHERE seat_id = $1 AND cleaned_at IS NULL", seat.id):
        await _cancel_by_id(tx, seat, task_id, reason, message)


async def end_overdue(database: Database, seat_id: UUID) -> None:
    async with database.transaction() as tx:
        if seat := await lock_seat(tx, seat_id):
            await end_overdue_of(tx, seat)


async def end_overdue_of(tx: Session, seat: LockedSeat) -> None:
    for task in await tx.all(TaskRun, f"SELECT * FROM task_runs WHERE seat_id = $1 AND {OVERDUE}", seat.id):
        await end(tx, seat, task, TIMED_OUT)


async def retire_sandboxes(tx: Session, condition: str, *parameters: object) -> None:
    """Retires the sandboxes that match `condition`. They can then neither claim a task, report nor call a model."""
    tx.announce(*await tx.values(RETIRE.format(condition), *parameters))
