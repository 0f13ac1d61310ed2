"""`python -m worker`."""

import asyncio
from datetime import timedelta
from importlib import import_module

from activities.fleet import Fleet
from branchyard.service import run_service
from branchyard.settings import Settings
from branchyard.store.database import Database
from branchyard.store.spares import SparePolicy
from worker.host import host
from worker.sweeper import Sweeper
from worker.temporal import connect

SHUTDOWN_SECONDS = 5


async def serve(settings: Settings, stopping: asyncio.Event) -> None:
    # Only the chosen runtime is imported: the Kubernetes client alone takes about a second.
    open_runtime = import_module(f"activities.{settings.runtime}").open_runtime
    policy = SparePolicy(settings.max_spares, timedelta(seconds=settings.spare_idle_seconds))
    async with (
        Database.open(settings.database_url.get_secret_value(), settings.database_connections) as database,
        open_runtime(settings, database.installation.id) as runtime,
    ):
        fleet = Fleet(database, runtime)

        async def work() -> None:
            await host(await connect(settings), fleet, policy, settings.sweep_seconds)

        # The sweeper needs no Temporal, and runs while that is down.
        parts = [
            asyncio.create_task(part)
            for part in (work(), Sweeper(fleet, policy, settings.sweep_seconds).run(), stopping.wait())
        ]
        done, rest = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
        for part in rest:
            part.cancel()
        await asyncio.wait(parts, timeout=SHUTDOWN_SECONDS)
        await done.pop()


run_service(Settings, serve)
