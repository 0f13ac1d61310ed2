"""What the API and the worker do alike as processes: read settings, log, and stop on a signal."""

import asyncio
import resource
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import psycopg
import uvloop
from pydantic import ValidationError

from branchyard.errors import BranchyardError
from branchyard.logging import configure_logging
from branchyard.settings import DatabaseSettings

AnySettings = TypeVar("AnySettings", bound=DatabaseSettings)


def run_service(
    kind: type[AnySettings], serve: Callable[[AnySettings, asyncio.Event], Coroutine[Any, Any, None]]
) -> None:
    """Run `serve` until it returns. It is given an event that SIGTERM and SIGINT set."""
    try:
        settings = kind()  # type: ignore[call-arg]
    except ValidationError as error:
        problems = (f"BRANCHYARD_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        sys.exit("\n".join(problems))
    configure_logging()
    # Every sandbox and every waiting caller holds descriptors, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))

    async def main() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await serve(settings, stopping)

    try:
        uvloop.run(main())
    except psycopg.OperationalError as error:
        sys.exit(f"cannot use the Postgres that BRANCHYARD_DATABASE_URL names: {error}")
    except BranchyardError as error:
        sys.exit(error.message)
