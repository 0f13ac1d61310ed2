import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity

from branchyard.signatures import HEARTBEAT_SECONDS


@contextmanager
def heartbeating() -> Iterator[None]:
    """Tells Temporal that this worker is alive. An activity hears of cancellation only in the answers."""

    async def beat() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()
