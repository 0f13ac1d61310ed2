"""Which seats keep how many spares."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from pydantic import BaseModel

from branchyard.contract.office.seats import SeatSettings
from branchyard.harnesses.presets import Harness, harness_for
from branchyard.store.db.database import Database
from branchyard.store.db.locks import LockedSeat, lock_seat
from branchyard.store.db.notifications import SPARES_CHANGED
from branchyard.store.db.session import Session
from branchyard.store.db.tables.tasks import Sandbox
from branchyard.store.sandboxes import sandboxes
from branchyard.store.tasks import endings

# How long a spare waits for a task before a fresh one replaces it.
SHELF_LIFE = timedelta(minutes=30)
# After a spare could not run, its seat gets no new ones for this long.
PAUSE = timedelta(seconds=30)
# A seat that was active this recently keeps its spares, so that busy seats do not evict each other.
TENURE = timedelta(seconds=10)
# After a spare is removed to make room, the waiting sandbox gets this long to start before another is removed.
TIME_TO_MOVE_IN = timedelta(seconds=5)

# A spare is of use only if it will outlive the longest task that its seat allows.
USABLE = """
    role = 'spare' AND retired_at IS NULL
    AND deadline > now() + ((seats.settings ->> 'max_timeout_seconds')::int + 30) * interval '1 second'
"""


@dataclass(frozen=True)
class SparePolicy:
    """The limits for the whole installation."""

    most: int
    memory_mib: int
    # A seat that has not been active for this long has no spares.
    idle: timedelta


class Shelf(NamedTuple):
    """Spares that can stand in for each other. Only a seat whose harness is preloaded has any that are `for_checks`."""

    seat_id: UUID
    for_checks: bool


class ActiveShelf(BaseModel):
    shelf: Shelf
    settings: SeatSettings
    usable_spares: int
    tenured: bool
    paused: bool
    has_pending: bool

    @property
    def size(self) -> int:
        """Preloaded spares are large, so a seat gets no more of them than it can use at once."""
        settings = self.settings
        for_work = min(settings.spares, settings.max_workers) if harness_for(settings).preload else settings.spares
        return settings.spares - for_work if self.shelf.for_checks else for_work

    @property
    def each_mib(self) -> int:
        return spare_mib(self.settings, for_checks=self.shelf.for_checks)

    @property
    def keeps(self) -> int:
        return min(self.size, self.usable_spares)

    @property
    def may_refill(self) -> bool:
        return not (self.paused or (self.has_pending and refill_waits(self.settings)))


@dataclass(frozen=True)
class SparePlan:
    # How many spares a shelf should have, for the shelves that must change.
    targets: dict[Shelf, int]
    # The sandboxes that are waiting for room. One spare is removed for each.
    making_room_for: list[UUID]


def spare_mib(settings: SeatSettings, *, for_checks: bool) -> int:
    return Harness.spare_mib if for_checks else harness_for(settings).spare_mib


async def plan(session: Session, policy: SparePolicy) -> SparePlan:
    rows = await session.rows(
        f"""
        SELECT seat_id, for_checks, {USABLE} AS usable FROM sandboxes JOIN seats ON seats.id = seat_id
        WHERE role = 'spare' AND retired_at IS NULL
        """
    )
    present = [(Shelf(row["seat_id"], row["for_checks"]), row["usable"]) for row in rows]
    usable = Counter(shelf for shelf, is_usable in present if is_usable)
    lacking_room = await session.rows(
        """
        SELECT id, room_due_at <= now() AS due FROM sandboxes
        WHERE room_due_at IS NOT NULL AND claimed_at IS NULL AND retired_at IS NULL
        """
    )
    due = [row["id"] for row in lacking_room if row["due"]]
    shelves = await _active_shelves(session, policy, usable)
    most = min(policy.most, max(usable.total() - len(due), 0)) if lacking_room else policy.most
    # A new spare would take the room that a task is waiting for.
    targets = allocate(shelves, most, policy.memory_mib, refill=not lacking_room)
    expired = {shelf for shelf, is_usable in present if not is_usable}
    changing = expired | {shelf for shelf in (*targets, *usable) if targets[shelf] != usable[shelf]}
    return SparePlan({shelf: targets[shelf] for shelf in changing}, due)


async def _active_shelves(session: Session, policy: SparePolicy, usable: Counter[Shelf]) -> list[ActiveShelf]:
    """Both shelves of each seat that could get a spare, the seat used last first.

    Of a seat's two, the one that it will need next comes first, in case the memory does not suffice for both.
    """
    rows = await session.rows(
        """
        SELECT id, settings, active_at > now() - $3::interval AS tenured,
               coalesce(spares_paused_until > now(), false) AS paused,
               EXISTS (SELECT FROM task_runs
                       WHERE seat_id = seats.id AND cleaned_at IS NULL AND state = 'pending') AS has_pending,
               EXISTS (SELECT FROM task_runs WHERE seat_id = seats.id AND cleaned_at IS NULL AND name IS NOT NULL
                       AND (checks_pending > 0 OR comparing)) AS checks_next
        FROM (SELECT * FROM seats WHERE active_at > now() - $1::interval AND settings ->> 'spares' <> '0'
              ORDER BY id = ANY($2) DESC, active_at DESC LIMIT $4) seats
        ORDER BY active_at DESC
        """,
        *(policy.idle, [shelf.seat_id for shelf in usable], TENURE, len(usable) + policy.most),
    )
    shelves = [(Shelf(row["id"], kind), row) for row in rows for kind in (row["checks_next"], not row["checks_next"])]
    return [ActiveShelf(**row, shelf=shelf, usable_spares=usable[shelf]) for shelf, row in shelves]


def allocate(shelves: list[ActiveShelf], most: int, memory_mib: int, *, refill: bool) -> Counter[Shelf]:
    """Share out at most `most` spares and `memory_mib` among `shelves`, which come most recently used first.

    The shelves ask in two rounds. First, those with tenure ask for the spares that they already have, or else
    two busy seats would take each other's spares at every start. Then every shelf asks for its full number, or
    for what it has if it may get no new ones just now. Each request gets what the limits still allow, so the
    seats that were used longest ago are the ones that go short.
    """
    requests = [(each, each.keeps) for each in shelves if each.tenured]
    requests += [(each, each.size if refill and each.may_refill else each.keeps) for each in shelves]
    targets: Counter[Shelf] = Counter()
    for each, wanted in requests:
        granted = min(wanted - targets[each.shelf], most - targets.total(), memory_mib // each.each_mib)
        targets[each.shelf] += granted
        memory_mib -= granted * each.each_mib
    return targets


async def record_room_made(session: Session, sandbox_ids: list[UUID]) -> None:
    # One row at a time: this holds no seat's lock, so locking several rows could deadlock with a call that does.
    for sandbox_id in sandbox_ids:
        await session.run(
            "UPDATE sandboxes SET room_due_at = now() + $2::interval WHERE id = $1 AND room_due_at IS NOT NULL",
            *(sandbox_id, TIME_TO_MOVE_IN),
        )


def refill_waits(settings: SeatSettings) -> bool:
    """Preloading a harness takes seconds of processor time, which would slow the sandboxes that tasks wait for."""
    return bool(settings.spares) and harness_for(settings).preload


async def meet_target(database: Database, shelf: Shelf, target: int) -> None:
    """Add or retire rows. The activity then creates and removes the sandboxes."""
    on_shelf = "seat_id = $1 AND for_checks = $2 AND role = 'spare'"
    async with database.transaction() as tx:
        if (seat := await lock_seat(tx, shelf.seat_id)) is None:
            return
        kept = await tx.values(
            f"""
            SELECT sandboxes.id FROM sandboxes JOIN seats ON seats.id = seat_id
            WHERE {on_shelf} AND {USABLE} ORDER BY deadline LIMIT $3
            """,
            *(*shelf, target),
        )
        await endings.retire_sandboxes(tx, f"{on_shelf} AND id <> ALL($3)", *shelf, kept)
        deadline = seat.now + SHELF_LIFE + timedelta(seconds=seat.settings.max_timeout_seconds)
        for _ in range(target - len(kept)):
            await sandboxes.add(tx, seat, "spare", None, deadline, for_checks=shelf.for_checks)


async def unsettled(session: Session) -> list[Sandbox]:
    """Spares that are still to be created or removed."""
    return await session.all(
        Sandbox,
        "SELECT * FROM sandboxes WHERE role = 'spare' AND (retired_at IS NOT NULL OR runtime_id IS NULL)",
    )


async def give_up(tx: Session, seat: LockedSeat, spare: Sandbox, *, pause: bool) -> None:
    """Retire a spare that died or could not start."""
    await endings.retire_sandboxes(tx, "id = $1", spare.id)
    if pause:
        await tx.run("UPDATE seats SET spares_paused_until = $2 WHERE id = $1", seat.id, seat.now + PAUSE)
    tx.announce(SPARES_CHANGED)
