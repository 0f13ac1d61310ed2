"""Brings a folder of the cache to a snapshot, reading from Postgres only what differs from the one it holds."""

import asyncio
import tempfile
from collections.abc import Iterator
from uuid import UUID

from branchyard.errors import Unavailable
from branchyard.runner.git.objects import EMPTY_TREE, Version, blocks_of
from branchyard.runner.git.packs import unpack
from branchyard.snapshots.manifest import PATH_START, ListedFile, files_in_listings
from branchyard.store.checkouts.checkout import Checkout, CheckoutRecord, pack_bytes_for
from branchyard.store.checkouts.pack_files import PackWriter
from branchyard.store.db.database import Database
from branchyard.store.db.tables.blobs import Blob
from branchyard.store.snapshots import blobs, listings

USUAL_COMPRESSION = 3


class BasePruned(Exception):
    """The snapshot that the folder holds is no longer stored, so the difference cannot be worked out."""


async def fill(database: Database, blob: Blob, checkout: Checkout, base: CheckoutRecord | None) -> CheckoutRecord:
    """Adds the snapshot's objects to those of `base`, which the folder holds now."""
    if "listings" in blob.details:
        tree = await _from_listings(database, blob, checkout, base)
    else:
        tree = await _from_pack(database, blob, checkout)
    return CheckoutRecord(blob.sha256, tree, blob.details.get("listings", []), blob.details.get("sample", []))


async def _from_pack(database: Database, blob: Blob, checkout: Checkout) -> str:
    """Loads a snapshot that was stored as a single git pack, as 0.1.0 did."""
    objects = checkout.objects()
    with tempfile.TemporaryFile(dir=checkout.folder) as packed:
        async for block in blobs.stream(database, blob):
            packed.write(block)
        packed.seek(0)
        return await asyncio.to_thread(unpack, objects, blocks_of(packed))


async def _from_listings(database: Database, blob: Blob, checkout: Checkout, base: CheckoutRecord | None) -> str:
    seat_id, had, wanted = blob.seat_id, set(base.listings if base else ()), set(blob.details["listings"])
    if (old := await _files(database, seat_id, had - wanted)) is None:
        raise BasePruned
    new = await _files(database, seat_id, wanted - had)
    changed = {path: file for path, file in (new or {}).items() if old.get(path) != file}
    digests = {file.sha256 for file in changed.values()}
    async with database.session() as session:
        contents = await listings.find_contents(session, seat_id, digests)
    if new is None or len(contents) < len(digests):
        raise Unavailable("the snapshot was deleted while it was being read")

    def edits() -> Iterator[tuple[bytes, Version | None]]:
        yield from ((path, None) for path in old if path not in new)
        yield from ((path, Version(file.mode, contents[file.sha256].object_id)) for path, file in changed.items())

    writer = PackWriter(checkout.objects().pack_folder, pack_bytes_for(blob.details["bytes"] // USUAL_COMPRESSION))
    try:
        async for chunks in listings.read_contents(database, seat_id, contents):
            await asyncio.to_thread(writer.add, chunks)
    finally:
        await asyncio.to_thread(writer.end_pack)
    return await asyncio.to_thread(checkout.add_tree, base.tree if base else EMPTY_TREE, edits())


async def _files(database: Database, seat_id: UUID, digests: set[str]) -> dict[bytes, ListedFile] | None:
    found = await listings.read_listings(database, seat_id, list(digests))
    if len(found) < len(digests):
        return None
    # In order of path, which git builds trees from far more quickly.
    return await asyncio.to_thread(files_in_listings, sorted(found.values(), key=lambda lines: lines[PATH_START:]))
