"""Gives spares their work. It begins when the transaction commits, without waiting for a workflow."""

from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from branchyard.evidence.contest import CheckRun
from branchyard.harnesses.presets import harness_for
from branchyard.store.db.locks import LockedSeat
from branchyard.store.db.notifications import SPARES_CAN_WAIT, SPARES_CHANGED, WORKFLOW_NEEDED
from branchyard.store.db.session import Session

# A runner outlives its task's deadline by this much, so that the deadline, not its exit, ends the task.
GRACE = timedelta(seconds=5)
# What a check's sandbox may take to start, on top of the check's own time.
CHECK_PROVISIONING = timedelta(seconds=120)


def check_deadline(seat: LockedSeat, run: CheckRun) -> datetime:
    return seat.now + CHECK_PROVISIONING + timedelta(seconds=run.seconds_allowed)


async def bind_to_work(tx: Session, seat: LockedSeat, agent_of: dict[UUID, str | None], deadline: datetime) -> int:
    """Gives the first tasks a spare each, and answers how many got one.

    Spares are made for the seat's own harness. A task whose agent needs another kind of sandbox gets none.
    """
    spare = harness_for(seat.settings).sandbox_needs
    suited = [id for id, name in agent_of.items() if harness_for(seat.settings.as_agent(name)).sandbox_needs == spare]
    return await _bind(tx, seat, "work", suited, deadline + GRACE) if suited else 0


async def bind_to_checks(tx: Session, seat: LockedSeat, next_runs: list[CheckRun]) -> None:
    """`next_runs` has at most one run of each task. A run that gets no spare gets a new sandbox from its workflow."""
    if not next_runs:
        return
    query = "SELECT task_run_id FROM sandboxes WHERE task_run_id = ANY($1) AND retired_at IS NULL"
    provided = await tx.values(query, [run.task_run_id for run in next_runs])
    for run in next_runs:
        if run.task_run_id in provided:
            continue
        if not (_suits_a_spare(run) and await _bind(tx, seat, "check", [run.task_run_id], check_deadline(seat, run))):
            tx.announce(WORKFLOW_NEEDED)


def _suits_a_spare(run: CheckRun) -> bool:
    # Starting the spare's replacement would disturb a score's measurement. After a lost sandbox, the spares may be dead
    # too.
    return not (run.kind.endswith("score") or run.losses)


async def _bind(
    tx: Session, seat: LockedSeat, role: Literal["work", "check"], task_ids: list[UUID], deadline: datetime
) -> int:
    """Gives each task a spare while there are any, preferring those whose runner has registered. Returns how many."""
    if not seat.settings.spares:
        return 0
    # A spare with a preloaded agent takes seconds to replace, so do not spend one on a check, which needs no agent.
    for_checks = role == "check" and harness_for(seat.settings).preload
    bound = await tx.rows(
        """
        UPDATE sandboxes SET role = $4, task_run_id = ($2::uuid[])[spare.number], deadline = $3
        FROM (SELECT id, row_number() OVER (ORDER BY nonce_sha256 IS NULL, deadline) AS number,
                     count(*) OVER () AS available
              FROM sandboxes
              WHERE seat_id = $1 AND role = 'spare' AND for_checks = $5 AND retired_at IS NULL AND deadline >= $3) spare
        WHERE sandboxes.id = spare.id AND spare.number <= cardinality($2::uuid[])
        RETURNING sandboxes.id, available
        """,
        *(seat.id, task_ids, deadline, role, for_checks),
    )
    some_are_left = bound and bound[0]["available"] > len(bound)
    tx.announce(SPARES_CAN_WAIT if some_are_left else SPARES_CHANGED, *(row["id"] for row in bound))
    return len(bound)
