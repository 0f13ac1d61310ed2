"""Finds or makes the checkout of a snapshot, and keeps the cache within its limit. Any part may be deleted.

An edited project takes over its last checkout, so a further run writes only the edited files and adds no disk.
"""

import asyncio
import fcntl
import functools
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

from branchyard.disks import require_room
from branchyard.errors import BranchyardError, Unavailable
from branchyard.runner.git.objects import GitError
from branchyard.runner.git.packs import files_of
from branchyard.settings import SnapshotCacheSettings
from branchyard.store.checkouts.checkout import FILE_OVERHEAD_BYTES, Checkout, CheckoutRecord
from branchyard.store.checkouts.filling import BasePruned, fill
from branchyard.store.db.database import Database
from branchyard.store.db.tables.blobs import Blob
from branchyard.store.setups.unpacked import UnpackedSetups
from branchyard.store.snapshots import blobs

Taken = TypeVar("Taken")

# A checkout that was idle for longer is compared with its tree before it is mounted again.
TRUSTED_SECONDS = 5
KEPT_SECONDS = 7 * 24 * 3600
LOCK_POLL_SECONDS = 0.01


@functools.cache
def cache_of(database: Database) -> "CheckoutCache":
    settings = SnapshotCacheSettings()
    folder = settings.snapshot_cache_folder or Path(tempfile.gettempdir(), f"branchyard-snapshots-{os.geteuid()}")
    return CheckoutCache(database, folder.absolute(), settings.snapshot_cache_mib * 2**20)


class CheckoutCache:
    def __init__(self, database: Database, folder: Path, most_bytes: int) -> None:
        self._database = database
        self._top = folder
        self._folder = folder / str(database.installation.id)
        self._most_bytes = most_bytes
        self._locks: WeakValueDictionary[UUID, asyncio.Lock] = WeakValueDictionary()
        self._preparing: set[asyncio.Task[None]] = set()
        self.setups = UnpackedSetups(database, self._folder / "setups")

    async def use(
        self, seat_id: UUID, snapshot: str, take: Callable[[Checkout, str], Taken], *, with_files: bool = False
    ) -> Taken:
        """Calls `take` in a thread with the checkout and its tree, which do not change until it returns."""
        async with self._database.session() as session:
            await blobs.get(session, seat_id, "snapshot", snapshot)
        # A caller who hangs up must not free the lock while git is still at work in a thread.
        return await asyncio.shield(self._use(seat_id, snapshot, take, with_files))

    def prepare(self, seat_id: UUID, snapshot: str) -> None:
        """Begins the work of `use` in the background. If that fails, the call that needs the checkout says why."""

        async def attempt() -> None:
            with suppress(BranchyardError, OSError):
                await self._use(seat_id, snapshot, lambda *_: None, with_files=False)

        self._preparing.add(task := asyncio.create_task(attempt()))
        task.add_done_callback(self._preparing.discard)

    async def unpacked_setup(self, blob: Blob) -> Path:
        self._make_folder(self._folder / "setups")
        return await asyncio.shield(self.setups.provide(blob))

    async def _use(
        self, seat_id: UUID, snapshot: str, take: Callable[[Checkout, str], Taken], with_files: bool
    ) -> Taken:
        for afresh in (False, True):
            try:
                async with self._locked(seat_id):
                    checkout, tree, grew = await self._provide(seat_id, snapshot, with_files, afresh=afresh)
                    taken = await asyncio.to_thread(take, checkout, tree)
                break
            except (GitError, OSError, BasePruned) as error:
                if afresh:
                    raise Unavailable(f"the server cannot work on the snapshot: {error}") from error
        if grew:
            await self.trim(keep=checkout)
        return taken

    async def _provide(
        self, seat_id: UUID, snapshot: str, with_files: bool, *, afresh: bool
    ) -> tuple[Checkout, str, bool]:
        cached = {each: record for each in self._checkouts(seat_id) if (record := each.record())}
        checkout, record = next((each for each in cached.items() if each[1].snapshot == snapshot), (None, None))
        grew = not record or (with_files and not record.has_files)
        if checkout and record and not (grew or (with_files and await self._needs_checking(checkout))):
            checkout.touch()
            return checkout, record.tree, False
        async with self._database.session() as session:
            blob = await blobs.get(session, seat_id, "snapshot", snapshot)
        if grew:
            require_room(self._folder, 2 * _files_bytes(blob) if with_files else blob.details["bytes"])
        if not (checkout and record):
            checkout, base = await self._start_from(seat_id, blob, {} if afresh else cached)
            record = await fill(self._database, blob, checkout, base)
            # A reused folder may still hold the previous snapshot's files, and those must be updated too.
            with_files = with_files or any(name != ".git" for name in os.listdir(checkout.workspace))
            await asyncio.to_thread(checkout.move_to, record.tree, with_files)
        else:
            checkout.forget()
            await asyncio.to_thread(checkout.write_files, checkout.objects(), record.tree)
        disk_bytes = sum(map(os.path.getsize, files_of(checkout.packs()))) + (_files_bytes(blob) if with_files else 0)
        record = replace(record, pack_files=checkout.pack_files(), has_files=with_files, disk_bytes=disk_bytes)
        checkout.write_record(record)
        return checkout, record.tree, grew

    async def _start_from(
        self, seat_id: UUID, blob: Blob, cached: dict[Checkout, CheckoutRecord]
    ) -> tuple[Checkout, CheckoutRecord | None]:
        """Picks the folder in which to build the snapshot, and returns it with a record of what it holds already.

        The best is an idle checkout of a similar snapshot, which is taken over. If all of those are in use, a new
        folder starts with links to the packs of the most similar one.
        """
        sample, table = set(blob.details.get("sample", ())), set(blob.details.get("listings", ()))
        related = [each for each in cached if 2 * len(sample.intersection(cached[each].sample)) > len(sample)]
        related.sort(key=lambda each: (-len(table.intersection(cached[each].listings)), each.idle_seconds()))
        for checkout in related:
            if not await self._in_use(checkout):
                checkout.forget()
                return checkout, cached[checkout]
        new = Checkout(self._folder / str(seat_id) / uuid4().hex)
        if not related:
            return new, None
        await asyncio.to_thread(related[0].link_packs, new.objects())
        return new, cached[related[0]]

    async def _needs_checking(self, checkout: Checkout) -> bool:
        return checkout.idle_seconds() > TRUSTED_SECONDS and not await self._in_use(checkout)

    async def _in_use(self, checkout: Checkout) -> bool:
        """Whether a live sandbox has it mounted. A retired one can no longer report, so it does not count."""
        if not (users := checkout.users()):
            return False
        async with self._database.session() as session:
            live = await session.values("SELECT id FROM sandboxes WHERE id = ANY($1) AND retired_at IS NULL", users)
        for sandbox_id in set(users).difference(live):
            checkout.remove_user(sandbox_id)
        return bool(live)

    async def trim(self, keep: Checkout | None = None) -> int:
        """Deletes what is broken, long unused or no longer stored, then the least recently used down to the limit.

        Gives the bytes that this freed.
        """
        seats = [UUID(folder.name) for folder in self._folder.glob("*-*-*-*-*/")]
        found = [(seat_id, each, each.record()) for seat_id in seats for each in self._checkouts(seat_id)]
        if not found:
            return 0
        async with self._database.session() as session:
            stored = await session.values(
                "SELECT seat_id || sha256 FROM blobs"
                " WHERE seat_id = ANY($1) AND kind = 'snapshot' AND sha256 = ANY($2)",
                *(seats, [record.snapshot for _, _, record in found if record]),
            )
        total = before = sum(record.disk_bytes for _, _, record in found if record)
        for seat_id, checkout, record in sorted(found, key=lambda each: -each[1].idle_seconds()):
            wanted = record and f"{seat_id}{record.snapshot}" in stored and checkout.idle_seconds() < KEPT_SECONDS
            if (wanted and total <= self._most_bytes) or (keep and keep.folder == checkout.folder):
                continue
            with suppress(OSError), self._lock_now(seat_id):
                if checkout.record() == record and not await self._in_use(checkout):
                    await asyncio.to_thread(checkout.delete)
                    total -= record.disk_bytes if record else 0
                    checkout.folder.parent.rmdir()  # Only if that was the seat's last one.
        return before - total

    def _checkouts(self, seat_id: UUID) -> list[Checkout]:
        return [Checkout(folder) for folder in (self._folder / str(seat_id)).glob("*/")]

    @asynccontextmanager
    async def _locked(self, seat_id: UUID) -> AsyncIterator[None]:
        """The requests of this process wait in line. Other processes that share the folder are kept out by flock."""
        async with self._locks.setdefault(seat_id, asyncio.Lock()):
            self._make_folder(self._folder / str(seat_id))
            with ExitStack() as held:
                while True:
                    with suppress(BlockingIOError):
                        held.enter_context(self._lock_now(seat_id))
                        break
                    await asyncio.sleep(LOCK_POLL_SECONDS)
                yield

    def _make_folder(self, inner: Path) -> None:
        for folder in (self._top, self._folder, inner):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        # In a shared temporary folder, another user could have made it first.
        if self._top.lstat().st_uid not in (0, os.geteuid()):
            raise Unavailable(f"{self._top} is another user's; set BRANCHYARD_SNAPSHOT_CACHE_FOLDER")

    @contextmanager
    def _lock_now(self, seat_id: UUID) -> Iterator[None]:
        descriptor = os.open(self._folder / str(seat_id), os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
        finally:
            os.close(descriptor)

    @asynccontextmanager
    async def trimming(self, seconds: float) -> AsyncIterator[None]:
        """Trims the cache every `seconds` during the block, so that pruned or deleted snapshots leave this disk too."""

        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                with suppress(Unavailable, OSError):
                    await self.trim()
                    await self.setups.trim()

        task = asyncio.create_task(repeat())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])


def _files_bytes(blob: Blob) -> int:
    return int(blob.details["bytes"] + blob.details["file_count"] * FILE_OVERHEAD_BYTES)


def copy_bytes(snapshot: Blob) -> int:
    """The most that a sandbox's own copy takes: the files, and packs that are no larger than their contents."""
    return _files_bytes(snapshot) + int(snapshot.details["bytes"])
