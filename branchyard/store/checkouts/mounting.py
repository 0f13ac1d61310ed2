"""Gives a running jail its workspace as an overlay on a cached checkout, in place of a download and a copy.

It is mounted as the jail claims its task, not when the jail is made, because a spare is made before its task is known.
"""

import asyncio
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from branchyard.errors import Unavailable
from branchyard.runner.messages import Assignment
from branchyard.runner.protocol import HOME, SHARED_CHECKOUT, SHARED_SETUP, WORKSPACE
from branchyard.runner.setup.archive import BadArchive
from branchyard.store.checkouts import mount_overlay
from branchyard.store.checkouts.cache import cache_of
from branchyard.store.checkouts.checkout import Checkout
from branchyard.store.db.database import Database
from branchyard.store.db.tables.blobs import Blob
from branchyard.store.db.tables.tasks import Sandbox
from branchyard.store.sandboxes import sandboxes
from branchyard.store.sandboxes.claims import Binding
from branchyard.store.setups import setups
from branchyard.store.tasks import tasks

log = logging.getLogger(__name__)

# After the host has refused such a mount, jails get copies for this long.
PAUSE_SECONDS = 600
# A jail copies any further folders that setup left.
SETUP_OVERLAYS = 64
TINY_FILES, TINY_BYTES = 16, 2**20


class _Helper:
    """The mount_overlay process. It runs until the API exits, since starting Python takes far longer than a mount."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def ask(self, request: list[str]) -> int:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-I", "-S", "-X", "utf8", mount_overlay.__file__]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={})
            assert self._process.stdin
            assert self._process.stdout
            try:
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
                self._process.stdin.flush()
                error, _, status = self._process.stdout.readline().decode().rpartition(" ")
                if error:
                    log.warning("a jail gets a copy of its %s: %s", request[0], error)
                return int(status)
            except (BrokenPipeError, ValueError):
                # The runner asks again, and a new helper then finds out whether the mount was made.
                raise Unavailable("the helper that mounts overlays has ended; try again") from None


class OverlayMounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._helper = _Helper()
        self._paused_until = 0.0

    async def mount(self, binding: Binding, assignment: Assignment, *, helps_renames: bool) -> str | None:
        """Gives the snapshot's tree, or None if the jail has to download the snapshot."""
        sandbox, snapshot = binding.sandbox, str(assignment["snapshot"])
        if time.monotonic() < self._paused_until:
            return None
        # Workers often rename folders. In an ordinary user's overlay, that takes the runner's help.
        if sandbox.role == "work" and os.geteuid() and (not helps_renames or await self._pins(binding, assignment)):
            return None

        def reserve(checkout: Checkout, tree: str) -> tuple[Checkout, str]:
            checkout.add_user(sandbox.id)
            return checkout, tree

        try:
            checkout, tree = await cache_of(self._database).use(sandbox.seat_id, snapshot, reserve, with_files=True)
        except Unavailable as error:
            log.warning("no shared checkout: %s", error.message)
            return None
        if await self._run_helper("checkout", sandbox, checkout.workspace, SHARED_CHECKOUT, WORKSPACE):
            return tree
        checkout.remove_user(sandbox.id)
        return None

    async def mount_setup(self, sandbox: Sandbox, setup: Blob, places: list[str], taken: list[str]) -> list[str] | None:
        """Gives the folders that are now overlays, or None if the jail has to download what setup left.

        `places` are free in the workspace, and `taken` are the names that the home folder holds already.
        """
        if time.monotonic() < self._paused_until:
            return None
        try:
            unpacked = await cache_of(self._database).unpacked_setup(setup)
            in_home = sorted(set(os.listdir(f"{unpacked}{HOME}")).difference(taken))
            wanted = [*(f"{WORKSPACE}/{place}" for place in places), *(f"{HOME}/{name}" for name in in_home)]
            folders = await asyncio.to_thread(_worth_mounting, unpacked.resolve(), wanted)
        except (Unavailable, OSError, BadArchive) as error:
            log.warning("no shared copy of what setup left: %s", error)
            return None
        return folders if await self._run_helper("setup", sandbox, unpacked, SHARED_SETUP, *folders) else None

    async def _pins(self, binding: Binding, assignment: Assignment) -> bool:
        """Whether a mount will sit in a folder that the worker may want to rename. The runner cannot move a mount."""

        def in_the_way(places: Iterable[str]) -> list[str]:
            start, paths = Path(WORKSPACE, assignment["folder"]), [Path(WORKSPACE, place) for place in places]
            return [str(path) for path in paths if not start.is_relative_to(path.parent)]

        if in_the_way(folder.at for folder in binding.seat.settings.folders if folder.at):
            return True
        if not (assignment["setup"] and (places := in_the_way(assignment["setup"]["places"]))):
            return False
        async with self._database.session() as session:
            asked = await tasks.request_of(session, binding.task)
            setup = await setups.get(session, binding.seat.id, asked.setup_task_run_id)
        with suppress(Unavailable, OSError, BadArchive):
            unpacked = await cache_of(self._database).unpacked_setup(setup)
            return bool(await asyncio.to_thread(_worth_mounting, unpacked.resolve(), places))
        return True

    async def _pid_of(self, sandbox_id: UUID) -> str | None:
        """A new jail can ask before the worker has recorded its process."""
        for pause in (0.005, 0.02, 0.1, 0.5, 0):
            async with self._database.session() as session:
                sandbox = await sandboxes.read_sandbox(session, sandbox_id)
            if sandbox and sandbox.runtime_id:
                return sandbox.runtime_id
            await asyncio.sleep(pause)
        return None

    async def _run_helper(self, what: str, sandbox: Sandbox, source: Path, *places: str) -> bool:
        if not (pid := sandbox.runtime_id or await self._pid_of(sandbox.id)):
            return False
        status = await asyncio.to_thread(self._helper.ask, [what, pid, str(sandbox.id), str(source), *places])
        if status == mount_overlay.UNSUPPORTED_BY_HOST and what == "checkout":
            self._paused_until = time.monotonic() + PAUSE_SECONDS
        return status == mount_overlay.MOUNTED


def _worth_mounting(unpacked: Path, paths: list[str]) -> list[str]:
    """Those of `paths` that are folders, have no symbolic link in their path, and are not inside an earlier one.

    A jail copies a tiny folder that lies in a subfolder. `pip install -e` leaves one beside the source, where a mount
    would keep an ordinary user's worker from renaming that.
    """
    folders: list[str] = []
    for path in paths:
        place = unpacked / path[1:]
        if (
            os.path.realpath(place) == str(place)
            and os.path.isdir(place)
            and (os.path.dirname(path) in (WORKSPACE, HOME) or not _is_tiny(place))
            and not path.startswith(tuple(f"{each}/" for each in folders))
        ):
            folders.append(path)
    return folders[:SETUP_OVERLAYS]


def _is_tiny(folder: Path) -> bool:
    inside = list(folder.iterdir())
    is_flat = len(inside) <= TINY_FILES and not any(each.is_dir() for each in inside)
    return is_flat and sum(each.lstat().st_size for each in inside) <= TINY_BYTES
