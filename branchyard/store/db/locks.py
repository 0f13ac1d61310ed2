"""Every change of state starts here, by locking the seat's row.

The lock serialises fences, slots, spares and endings. Other rows are read in a later statement: the
locking one sees them as they were before it waited.
"""

from datetime import datetime
from uuid import UUID

from branchyard.store.db.session import Session
from branchyard.store.db.tables.seats import Seat


class LockedSeat(Seat):
    # Postgres's clock once the lock was held: the time of everything that the transaction does.
    now: datetime


def _locking(seat_id: str, *, shared: bool = False) -> str:
    mode = "SHARE" if shared else "NO KEY UPDATE"
    return f"SELECT *, clock_timestamp() AS now FROM (SELECT * FROM seats WHERE id = ({seat_id}) FOR {mode}) seat"


SEAT_OF_TOKEN = "SELECT seat_id FROM seat_tokens WHERE sha256 = $1 AND revoked_at IS NULL"


async def lock_seat(tx: Session, seat_id: UUID) -> LockedSeat | None:
    return await tx.first(LockedSeat, _locking("$1"), seat_id)


async def lock_seat_of_token(tx: Session, token_sha256: str) -> LockedSeat | None:
    return await tx.first(LockedSeat, _locking(SEAT_OF_TOKEN), token_sha256)


async def lock_seat_of_task(tx: Session, task_id: UUID) -> LockedSeat | None:
    return await tx.first(LockedSeat, _locking("SELECT seat_id FROM task_runs WHERE id = $1"), task_id)


async def lock_seat_of_sandbox(tx: Session, sandbox_id: UUID, *, shared: bool = False) -> LockedSeat | None:
    """Claims take it `shared`. Each changes only its own sandbox and task, so they need not wait for each other."""
    locking = _locking("SELECT seat_id FROM sandboxes WHERE id = $1", shared=shared)
    return await tx.first(LockedSeat, locking, sandbox_id)
