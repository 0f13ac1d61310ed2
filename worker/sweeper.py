"""Reconciles Postgres with the runtime, so that nothing leaks whatever became of a workflow."""

import asyncio
import logging

from activities.fleet import Fleet
from activities.runtime import SandboxProblem
from branchyard.errors import Unavailable
from branchyard.store.db.notifications import SPARES_CAN_WAIT, SPARES_CHANGED
from branchyard.store.sandboxes import spares, sweep
from branchyard.store.sandboxes.spares import SparePolicy
from branchyard.store.tasks import endings

log = logging.getLogger(__name__)

VANISHED = SandboxProblem("lost", "sandbox_lost", "the sandbox is no longer there")
# A Pod on a lost node cannot be removed, and must not hold up the other chores for long.
CHORE_SECONDS = 20


class Sweeper:
    def __init__(self, fleet: Fleet, policy: SparePolicy, seconds: float) -> None:
        self._fleet = fleet
        self._database = fleet.database
        self._policy = policy
        self._seconds = seconds

    async def run(self) -> None:
        while True:
            for chore in (self._end_overdue_tasks, self._reconcile_runtime, self._ask_for_spares):
                try:
                    async with asyncio.timeout(CHORE_SECONDS):
                        await chore()
                except Unavailable:
                    break
                except Exception:
                    log.exception("%s failed; the next sweep tries again", chore.__name__)
            await asyncio.sleep(self._seconds)

    async def _end_overdue_tasks(self) -> None:
        async with self._database.session() as session:
            seat_ids = await sweep.seats_with_overdue_tasks(session)
        for seat_id in seat_ids:
            await endings.end_overdue(self._database, seat_id)

    async def _reconcile_runtime(self) -> None:
        # A row is committed before its sandbox exists. So rows read before the survey tell what has
        # vanished, and rows read after it tell what is an orphan.
        async with self._database.session() as session:
            expected = await sweep.created_spares(session)
        present = await self._fleet.runtime.survey()
        async with self._database.session() as session:
            orphans = await sweep.without_a_row(session, list(present))
        for spare_id in expected:
            if problem := present.get(spare_id, VANISHED):
                await self._fleet.record(spare_id, problem)
        for orphan in orphans:
            log.info("removing a sandbox that has no row", extra={"sandbox_id": orphan})
        await asyncio.gather(*map(self._fleet.runtime.remove, orphans))

    async def _ask_for_spares(self) -> None:
        async with self._database.session() as session:
            if (await spares.plan(session, self._policy)).targets or await spares.unsettled(session):
                # Waiting for a lull helps only while there is work that housekeeping would slow.
                topic = SPARES_CAN_WAIT if await sweep.any_slot_in_use(session) else SPARES_CHANGED
                self._database.notifications.publish([topic])
