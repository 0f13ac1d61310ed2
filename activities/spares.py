"""Creates and removes spares."""

import asyncio
from contextlib import suppress

from temporalio import activity

from activities.fleet import Fleet
from activities.heartbeat import heartbeating
from branchyard import signatures
from branchyard.store.db.tables.tasks import Sandbox
from branchyard.store.sandboxes import spares
from branchyard.store.sandboxes.spares import SparePolicy

# One stuck spare must not hold up every seat's refill. The sweeper asks for another try later.
SECONDS_PER_SPARE = 10


class SpareActivities:
    def __init__(self, fleet: Fleet, policy: SparePolicy) -> None:
        self._fleet = fleet
        self._policy = policy

    @activity.defn(name=signatures.TEND_SPARES)
    async def tend_spares(self) -> None:
        database = self._fleet.database
        with heartbeating():
            async with database.session() as session:
                plan = await spares.plan(session, self._policy)
            for shelf, target in plan.targets.items():
                await spares.meet_target(database, shelf, target)
            async with database.session() as session:
                unsettled = await spares.unsettled(session)
            await asyncio.gather(*map(self._create_or_remove, unsettled))
            if plan.making_room_for:
                async with database.session() as session:
                    await spares.record_room_made(session, plan.making_room_for)

    async def _create_or_remove(self, spare: Sandbox) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_PER_SPARE):
                await (self._fleet.remove(spare.id) if spare.retired_at else self._fleet.create(spare))
