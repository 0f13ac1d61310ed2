"""The life of a task's sandboxes, as the activities see it: each step does only what the rows call for."""

from datetime import datetime
from typing import Literal
from uuid import UUID, uuid4

from branchyard.evidence.verdicts import RESULTS_FAULT
from branchyard.store.checks import runs
from branchyard.store.db.locks import LockedSeat, lock_seat_of_task
from branchyard.store.db.notifications import SPARES_CHANGED
from branchyard.store.db.session import Session
from branchyard.store.db.tables.tasks import Sandbox, TaskRun
from branchyard.store.sandboxes import binding
from branchyard.store.tasks import endings

# How many sandboxes may be lost before a task that never ran fails, or a check is given up.
MOST_LOSSES = 3


async def lock_task(tx: Session, task_id: UUID) -> tuple[LockedSeat, TaskRun] | None:
    """The task under its seat's lock, already timed out if it is overdue."""
    seat = await lock_seat_of_task(tx, task_id)
    task = await read_task(tx, task_id)
    if seat is None or task is None:
        return None
    if not task.finished_at and task.deadline <= seat.now:
        await endings.end(tx, seat, task, endings.TIMED_OUT)
        return await lock_task(tx, task_id)
    return seat, task


async def read_task(session: Session, task_id: UUID | None) -> TaskRun | None:
    return await session.first(TaskRun, "SELECT * FROM task_runs WHERE id = $1", task_id)


async def read_sandbox(session: Session, sandbox_id: UUID) -> Sandbox | None:
    return await session.first(Sandbox, "SELECT * FROM sandboxes WHERE id = $1", sandbox_id)


async def sandbox_of(session: Session, task_id: UUID) -> Sandbox | None:
    """Its live sandbox, or else one that is still to be removed."""
    query = "SELECT * FROM sandboxes WHERE task_run_id = $1 ORDER BY retired_at NULLS FIRST LIMIT 1"
    return await session.first(Sandbox, query, task_id)


async def retired_of(session: Session, task_id: UUID) -> list[UUID]:
    return await session.values("SELECT id FROM sandboxes WHERE task_run_id = $1 AND retired_at IS NOT NULL", task_id)


def deadline_of(sandbox: Sandbox, task: TaskRun) -> datetime:
    """The deadline of the work or the check that the sandbox runs."""
    return sandbox.deadline if sandbox.role == "check" else task.deadline


async def add(
    tx: Session,
    seat: LockedSeat,
    role: Literal["spare", "work", "check"],
    task_id: UUID | None,
    deadline: datetime,
    *,
    for_checks: bool = False,
) -> Sandbox:
    return await tx.one(
        Sandbox,
        "INSERT INTO sandboxes (id, seat_id, role, task_run_id, deadline, for_checks)"
        " VALUES ($1, $2, $3, $4, $5, $6) RETURNING *",
        *(uuid4(), seat.id, role, task_id, deadline, for_checks),
    )


async def provide(tx: Session, seat: LockedSeat, task: TaskRun) -> Sandbox | None:
    """The task's sandbox, given a row if it needs one. None if there is nothing to run just now."""
    if not task.busy:
        return None
    if sandbox := await sandbox_of(tx, task.id):
        if sandbox.role == "check" and not sandbox.retired_at and sandbox.deadline <= seat.now:
            # A runner reports its check's time-out itself. So this sandbox never got room, or the host was suspended.
            message = task.waiting_for or "the check's sandbox did not report in time"
            await record_loss(tx, seat, sandbox, "sandbox_lost", message, replaceable=not task.waiting_for)
            return None
        return None if sandbox.retired_at else sandbox
    if task.finished_at:
        if (run := await runs.current(tx, task.id)) is None:
            return None
        return await add(tx, seat, "check", task.id, binding.check_deadline(seat, run))
    # Whatever killed one spare, such as a reboot, has probably killed the rest. So after a loss use a new sandbox.
    if not task.lost_sandboxes and await binding.bind_to_work(tx, seat, {task.id: task.agent}, task.deadline):
        return await sandbox_of(tx, task.id)
    return await add(tx, seat, "work", task.id, task.deadline + binding.GRACE)


async def waits_for_siblings(session: Session, task_id: UUID) -> TaskRun | None:
    """The task, if it keeps its slot and has nothing to run until a sibling gets further."""
    return await session.first(
        TaskRun,
        """
        SELECT * FROM task_runs WHERE id = $1 AND finished_at IS NOT NULL AND (checks_pending > 0 OR comparing)
           AND NOT EXISTS (SELECT FROM check_runs WHERE task_run_id = $1 AND NOT ended)
           AND NOT EXISTS (SELECT FROM sandboxes WHERE task_run_id = $1)
        """,
        task_id,
    )


async def record_created(tx: Session, sandbox: Sandbox, runtime_id: str) -> None:
    # Needs no lock: the runtime's id is set once, and no decision of the seat depends on these columns.
    await tx.run(
        "UPDATE sandboxes SET runtime_id = $2, room_due_at = NULL WHERE id = $1 AND runtime_id IS NULL",
        *(sandbox.id, runtime_id),
    )
    tx.announce(sandbox.id)


async def record_waiting(tx: Session, sandbox: Sandbox, message: str | None, *, lacks_room: bool = False) -> None:
    """Show why the sandbox has not started yet, or that nothing holds it up. Spares give way if it lacks room."""
    if sandbox.claimed_at:
        return
    await tx.run(
        "UPDATE task_runs SET waiting_for = $2 WHERE id = $1 AND waiting_for IS DISTINCT FROM $2",
        *(sandbox.task_run_id, message),
    )
    if lacks_room != (sandbox.room_due_at is not None):
        await tx.run(
            "UPDATE sandboxes SET room_due_at = CASE WHEN $2 THEN now() END WHERE id = $1", sandbox.id, lacks_room
        )
        tx.announce(SPARES_CHANGED)


async def record_loss(
    tx: Session, seat: LockedSeat, sandbox: Sandbox, reason: str, message: str, *, replaceable: bool
) -> None:
    """Work is never repeated, so its sandbox is replaced only before its claim. A check can always run again."""
    task = await read_task(tx, sandbox.task_run_id)
    assert task is not None
    if sandbox.role == "check":
        run = await runs.current(tx, task.id)
        if run and replaceable and reason not in RESULTS_FAULT and run.losses + 1 < MOST_LOSSES:
            await runs.start_again(tx, run)
            await endings.retire_sandboxes(tx, "id = $1", sandbox.id)
        else:
            await endings.end_check(tx, seat, task, endings.CheckEnding(reason=reason, output=message))
    elif replaceable and not sandbox.claimed_at and task.lost_sandboxes + 1 < MOST_LOSSES:
        await tx.run("UPDATE task_runs SET lost_sandboxes = lost_sandboxes + 1 WHERE id = $1", task.id)
        await endings.retire_sandboxes(tx, "id = $1", sandbox.id)
    else:
        await endings.end(tx, seat, task, endings.Ending("failed", reason, message))


async def record_gone(session: Session, sandbox_id: UUID) -> None:
    """Deletes the row. Call it only after the runtime has confirmed that the sandbox is gone."""
    await session.run("DELETE FROM sandboxes WHERE id = $1 AND retired_at IS NOT NULL", sandbox_id)


async def clean(tx: Session, seat: LockedSeat, task: TaskRun) -> bool:
    """Free the slot and send the task's one event, if it has nothing left to run or remove."""
    cleaned = await tx.run(
        """
        WITH task AS (
            UPDATE task_runs SET cleaned_at = $2
            WHERE id = $1 AND cleaned_at IS NULL AND finished_at IS NOT NULL AND checks_pending = 0 AND NOT comparing
              AND NOT EXISTS (SELECT FROM sandboxes WHERE task_run_id = $1)
            RETURNING seat_id, parent_execution_id, state),
        seat AS (
            UPDATE seats SET event_count = event_count + 1 FROM task WHERE seats.id = task.seat_id
            RETURNING event_count)
        INSERT INTO events SELECT seat_id, event_count, 'task.cleaned', $1, parent_execution_id, state, $2
        FROM task, seat
        """,
        *(task.id, seat.now),
    )
    if cleaned:
        tx.announce(task.start_id, seat.id)
    return bool(cleaned)
