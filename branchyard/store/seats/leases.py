"""The right to write as a seat, and the turns taken under it."""

from datetime import timedelta
from uuid import UUID, uuid4

from branchyard.contract.office.seats import LEASE_SECONDS, Lease
from branchyard.errors import Conflict, NotFound
from branchyard.store.db.locks import LockedSeat
from branchyard.store.db.notifications import SPARES_CHANGED
from branchyard.store.db.session import Session
from branchyard.store.tasks import endings


async def acquire(tx: Session, seat: LockedSeat, holder: str | None) -> Lease:
    # Every command acquires the lease, and a needless round of housekeeping would slow the work that it starts.
    spares = "SELECT FROM sandboxes WHERE seat_id = $1 AND role = 'spare' AND retired_at IS NULL"
    if await tx.run(spares, seat.id) < seat.settings.spares:
        tx.announce(SPARES_CHANGED)
    if seat.lease_expires_at is not None:
        if holder is not None and holder == seat.holder:
            return await renew(tx, seat)
        if seat.lease_expires_at > seat.now:
            raise Conflict(
                f"the lease is held until {seat.lease_expires_at:%H:%M:%S} UTC; wait until it is released or lapses",
                reason="lease_held",
            )
        await endings.cancel_all(tx, seat, "superseded", "a new generation took the seat's lease")
    return await _grant(tx, seat, seat.generation + 1, holder)


async def renew(tx: Session, seat: LockedSeat) -> Lease:
    return await _grant(tx, seat, seat.generation, seat.holder)


async def _grant(tx: Session, seat: LockedSeat, generation: int, holder: str | None) -> Lease:
    lease = Lease(seat_id=seat.id, generation=generation, expires_at=seat.now + timedelta(seconds=LEASE_SECONDS))
    await tx.run(
        "UPDATE seats SET generation = $2, holder = $3, lease_expires_at = $4, active_at = $5 WHERE id = $1",
        *(seat.id, generation, holder, lease.expires_at, seat.now),
    )
    return lease


async def release(tx: Session, seat: LockedSeat) -> None:
    await endings.cancel_all(tx, seat, "lease_released", "the seat's lease was released")
    await tx.run("UPDATE seats SET holder = NULL, lease_expires_at = NULL WHERE id = $1", seat.id)


async def open_execution(tx: Session, seat: LockedSeat) -> UUID:
    execution_id = uuid4()
    await tx.run(
        "INSERT INTO executions (id, seat_id, generation, created_at) VALUES ($1, $2, $3, $4)",
        *(execution_id, seat.id, seat.generation, seat.now),
    )
    return execution_id


async def finish_execution(tx: Session, seat: LockedSeat, execution_id: UUID) -> None:
    if not await tx.run(
        "UPDATE executions SET finished_at = coalesce(finished_at, $3) WHERE id = $1 AND seat_id = $2",
        *(execution_id, seat.id, seat.now),
    ):
        raise NotFound(f"this seat has no execution {execution_id}; use the id from POST /v1/executions")
