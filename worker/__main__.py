"""`python -m worker`."""

import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta
from importlib import import_module

from activities.fleet import Fleet
from branchyard.service import run_service
from branchyard.settings import Settings
from branchyard.store.db.database import Database
from branchyard.store.sandboxes.spares import SparePolicy
from worker.host import host
from worker.pruner import keep_pruning
from worker.sweeper import Sweeper
from worker.temporal import answers, connect

SHUTDOWN_SECONDS = 5
# Each connection holds about 3 MB in Postgres. Unlike in the API, no caller waits while one is opened again.
CONNECTION_IDLE_SECONDS = 1


async def serve(settings: Settings, stopping: asyncio.Event) -> None:
    # Only the chosen runtime is imported: the Kubernetes client alone takes about a second.
    open_runtime = import_module(f"activities.{settings.runtime}").open_runtime
    policy = SparePolicy(settings.max_spares, settings.spare_memory_mib, timedelta(seconds=settings.spare_idle_seconds))
    url = settings.database_url.get_secret_value()
    async with (
        Database.open(url, settings.database_connections, CONNECTION_IDLE_SECONDS) as database,
        open_runtime(settings, database.installation.id) as runtime,
        AsyncExitStack() as extras,
    ):
        fleet = Fleet(database, runtime)
        temporal = asyncio.create_task(connect(settings))

        async def work() -> None:
            await host(await temporal, fleet, policy, settings.sweep_seconds)

        async def usable() -> dict[str, bool]:
            connected = temporal.done() and await answers(temporal.result())
            return {"postgres": database.reachable.is_set(), "temporal": connected}

        if settings.worker_listen:
            # Imported here because aiohttp would slow the start of every laptop's worker.
            from worker.health import serving_health

            await extras.enter_async_context(serving_health(settings.worker_listen, usable))
        # The sweeper needs no Temporal, and runs while that is down.
        jobs = [work(), Sweeper(fleet, policy, settings.sweep_seconds).run(), stopping.wait()]
        if settings.prune_after_days:
            jobs.append(keep_pruning(database, timedelta(days=settings.prune_after_days)))
        await _until_one_ends([asyncio.create_task(job) for job in jobs])


async def _until_one_ends(jobs: list[asyncio.Task[object]]) -> None:
    done, rest = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
    for job in rest:
        job.cancel()
    await asyncio.wait(jobs, timeout=SHUTDOWN_SECONDS)
    await done.pop()


run_service(Settings, serve)
