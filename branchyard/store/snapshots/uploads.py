"""Stores an uploaded snapshot whole, or says which of its parts are still needed.

The server checks every path and works out every digest itself, so no stored snapshot can escape a workspace.
"""

import asyncio
import hashlib
import os
import tempfile
from collections.abc import Iterator
from typing import IO, Any
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from branchyard.contract.changes import SNAPSHOT_PATH_BYTES, SnapshotView, UploadOutcome
from branchyard.errors import Invalid, NotFound, TooLarge, Unavailable
from branchyard.runner.git.objects import LINK
from branchyard.snapshots.archives import upload_of_archive
from branchyard.snapshots.manifest import ListedFile, check_size, checked_paths, files_in_listings, sample_of, shown
from branchyard.snapshots.parts import MANIFEST_BYTES, Upload, read_parts
from branchyard.store.checkouts.cache import cache_of
from branchyard.store.db.database import Database
from branchyard.store.db.session import Session
from branchyard.store.snapshots import listings
from branchyard.store.snapshots.listings import CHUNK_BYTES

PRUNED = "a part of the snapshot was pruned meanwhile; try again"
ROWS_AT_A_TIME = 16
# Limits how many uploads are stored at once, because each takes a core, a connection and scratch space.
_jobs = asyncio.Semaphore(2)


async def store_archive(database: Database, seat_id: UUID, archive: IO[bytes]) -> SnapshotView:
    async with _jobs:
        try:
            with tempfile.TemporaryFile() as scratch:
                upload = await asyncio.to_thread(upload_of_archive, archive, scratch)
                outcome = await _store(database, seat_id, upload)
        except OSError as error:
            raise Unavailable(f"the server cannot work on the snapshot: {error}") from error
    assert outcome.stored, "an archive lacks nothing"
    return outcome.stored


async def store_parts(database: Database, seat_id: UUID, body: IO[bytes]) -> UploadOutcome:
    async with _jobs:
        return await _store(database, seat_id, await asyncio.to_thread(read_parts, body))


async def _store(database: Database, seat_id: UUID, upload: Upload) -> UploadOutcome:
    async with database.session() as session:
        known = await listings.listing_sizes(session, seat_id, upload.table)
        if lacking := [each for each in upload.table if each not in known and each not in upload.listings]:
            return UploadOutcome(missing_listings=lacking)
    new = await asyncio.to_thread(_files_of_sent_listings, upload)
    needed = {file.sha256 for files in new.values() for file in files.values()}
    async with database.session() as session:
        unsent = needed - upload.contents.keys()
        if lacking := sorted(unsent - (await listings.find_contents(session, seat_id, unsent)).keys()):
            return UploadOutcome(missing_contents=lacking)
    manifest = await _whole_manifest(database, seat_id, upload)
    name, paths, sample = await asyncio.to_thread(_check, manifest)

    async with database.transaction() as tx:
        await listings.lock(tx, seat_id)
        if not await tx.run("SELECT FROM seats WHERE id = $1 FOR KEY SHARE", seat_id):
            raise NotFound("the seat has been deleted")
        sizes = await listings.listing_sizes(tx, seat_id, upload.table)
        stored = await listings.find_contents(tx, seat_id, needed)
        if not (sizes.keys() | new.keys() >= set(upload.table) and unsent <= stored.keys()):
            raise Unavailable(PRUNED)
        new = {sha256: files for sha256, files in new.items() if sha256 not in sizes}
        content_sizes = {sha256: each.size for sha256, each in (upload.contents | stored).items()}
        sizes |= {sha256: _size_of(files, content_sizes) for sha256, files in new.items()}
        check_size(len(paths), sum(sizes.values()))
        await _add_contents(tx, seat_id, upload, needed - stored.keys())
        for sha256, files in new.items():
            await tx.run(
                f"INSERT INTO listings VALUES ($1, decode($3, 'hex'), $4, $5, {listings.DIGESTS})",
                *(seat_id, " ".join(file.sha256 for file in files.values()), sha256),
                *(sizes[sha256], upload.listings[sha256]),
            )
        view = SnapshotView(snapshot=name, file_count=len(paths), bytes=sum(sizes.values()))
        await _add_snapshot(tx, seat_id, name, view.model_dump() | {"listings": upload.table, "sample": sample})
    # A start usually follows, and its sandboxes need the checkout.
    cache_of(database).prepare(seat_id, name)
    return UploadOutcome(stored=view)


def _files_of_sent_listings(upload: Upload) -> dict[str, dict[bytes, ListedFile]]:
    return {each: files_in_listings([upload.listings[each]]) for each in upload.table if each in upload.listings}


async def _whole_manifest(database: Database, seat_id: UUID, upload: Upload) -> list[bytes]:
    unsent = [each for each in upload.table if each not in upload.listings]
    found, size = dict(upload.listings), 0
    for first in range(0, len(unsent), listings.LISTINGS_PER_QUERY):
        read = await listings.read_listings(database, seat_id, unsent[first : first + listings.LISTINGS_PER_QUERY])
        found |= read
        if (size := size + sum(map(len, read.values()))) > MANIFEST_BYTES:
            raise TooLarge("the table names more files than a snapshot may hold; send fewer")
    if not found.keys() >= set(upload.table):
        raise Unavailable(PRUNED)
    return [found[each] for each in upload.table]


def _check(manifest: list[bytes]) -> tuple[str, list[bytes], list[int]]:
    paths = checked_paths(manifest)
    return hashlib.sha256(b"".join(manifest)).hexdigest(), paths, sample_of(paths)


def _size_of(files: dict[bytes, ListedFile], sizes: dict[str, int]) -> int:
    for path, file in files.items():
        if file.mode == LINK and not 0 < sizes[file.sha256] <= SNAPSHOT_PATH_BYTES:
            raise Invalid(f"the link {shown(path)!r} needs a target of 1 to {SNAPSHOT_PATH_BYTES} bytes")
    return sum(sizes[file.sha256] for file in files.values())


async def _add_contents(tx: Session, seat_id: UUID, upload: Upload, digests: set[str]) -> None:
    def rows() -> Iterator[tuple[Any, ...]]:
        for sha256 in sorted(digests):
            size, object_id, start, end = upload.contents[sha256]
            for position, at in enumerate(range(start, end, CHUNK_BYTES)):
                data = os.pread(upload.file.fileno(), min(CHUNK_BYTES, end - at), at)
                yield seat_id, bytes.fromhex(sha256), position, size, object_id, data

    if not digests:
        return
    async with tx.connection.cursor().copy("COPY contents FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["uuid", "bytea", "integer", "bigint", "bytea", "bytea"])
        for number, row in enumerate(rows()):
            await copy.write_row(row)
            # write_row yields to the event loop only when Postgres lags, so yield here to let other requests run.
            if number % ROWS_AT_A_TIME == 0:
                await asyncio.sleep(0)


async def _add_snapshot(tx: Session, seat_id: UUID, name: str, details: dict[str, Any]) -> None:
    """Records the snapshot. If 0.1.0 stored the same one as a pack, the listings replace that pack."""
    await tx.run(
        """
        WITH stored AS (
            INSERT INTO blobs (id, seat_id, kind, sha256, size, details) VALUES ($1, $2, 'snapshot', $3, 0, $4)
            ON CONFLICT ON CONSTRAINT stored_once DO UPDATE SET used_at = now(), size = 0, details = $4 RETURNING id)
        DELETE FROM blob_chunks WHERE blob_id = (SELECT id FROM stored)
        """,
        *(uuid4(), seat_id, name, Jsonb(details)),
    )
