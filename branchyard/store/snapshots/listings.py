"""The listings and file contents that a seat's snapshots share. Each is stored once for each seat.

A stored listing's contents are all stored too, so an upload needs to ask only about the listings that are new.
"""

from collections.abc import AsyncIterator, Collection, Iterable
from typing import Any, NamedTuple
from uuid import UUID

from psycopg.rows import tuple_row

from branchyard.errors import Unavailable
from branchyard.store.db.database import Database
from branchyard.store.db.session import Session

CHUNK_BYTES = 512 * 1024
BATCH_BYTES, BATCH_FILES = 8 * 2**20, 1000
LISTINGS_PER_QUERY = 64
LOCK_CLASS = 0x434F4E54  # "CONT"
# Digests travel as one string of hexadecimal words, which is quicker than an array for both sides.
DIGESTS = "ARRAY(SELECT decode(string_to_table($2, ' '), 'hex'))"


class StoredContent(NamedTuple):
    size: int
    object_id: str


async def lock(tx: Session, seat_id: UUID) -> None:
    """Serialises a seat's uploads and pruning, so that nothing is deleted just as a new snapshot starts to use it."""
    await tx.run("SELECT pg_advisory_xact_lock($1, hashtext($2))", LOCK_CLASS, str(seat_id))


async def read_listings(database: Database, seat_id: UUID, digests: list[str]) -> dict[str, bytes]:
    """The listings by digest. Any that is not stored is left out."""
    found: dict[str, bytes] = {}
    for first in range(0, len(digests), LISTINGS_PER_QUERY):
        async with database.session() as session:
            found |= await read_some(session, seat_id, digests[first : first + LISTINGS_PER_QUERY])
    return found


async def read_some(session: Session, seat_id: UUID, digests: list[str]) -> dict[str, bytes]:
    query = f"SELECT sha256, lines FROM listings WHERE seat_id = $1 AND sha256 = ANY({DIGESTS})"
    return {sha256.hex(): lines for sha256, lines in await _rows(session, query, seat_id, digests)}


async def listing_sizes(session: Session, seat_id: UUID, digests: Iterable[str]) -> dict[str, int]:
    """The total size of each listing's files, by digest. Any listing that is not stored is left out."""
    query = f"SELECT sha256, size FROM listings WHERE seat_id = $1 AND sha256 = ANY({DIGESTS})"
    return {sha256.hex(): size for sha256, size in await _rows(session, query, seat_id, digests)}


async def find_contents(session: Session, seat_id: UUID, digests: Collection[str]) -> dict[str, StoredContent]:
    query = f"""
        SELECT sha256, size, object_id FROM contents WHERE seat_id = $1 AND sha256 = ANY({DIGESTS}) AND position = 0
    """
    found: dict[str, StoredContent] = {}
    wanted = list(digests)
    for first in range(0, len(wanted), 5 * BATCH_FILES):
        rows = await _rows(session, query, seat_id, wanted[first : first + 5 * BATCH_FILES])
        found |= {sha256.hex(): StoredContent(size, object_id.hex()) for sha256, size, object_id in rows}
    return found


async def read_contents(
    database: Database, seat_id: UUID, wanted: dict[str, StoredContent]
) -> AsyncIterator[list[tuple[bytes, int, int, bytes]]]:
    """Batches of (object id, the content's size, the chunk's position, the chunk). Its chunks make one zlib stream."""
    query = f"""
        SELECT object_id, size, position, data FROM contents
        WHERE seat_id = $1 AND sha256 = ANY({DIGESTS}) AND position >= $3 AND position < $4 ORDER BY sha256, position
    """
    step = 2 * BATCH_BYTES // CHUNK_BYTES
    for batch, size in _batches(wanted):
        # Only a large file, which is alone in its batch, needs more than one query. The 1% and 64 bytes allow for zlib
        # making incompressible data longer.
        for first in range(0, (size * 101 // 100 + 64) // CHUNK_BYTES + 1, step):
            async with database.session() as session:
                rows = await _rows(session, query, seat_id, batch, first, first + step)
            if not first and sum(not position for _, _, position, _ in rows) < len(batch):
                raise Unavailable("the snapshot was deleted while it was being read")
            yield rows


def _batches(wanted: dict[str, StoredContent]) -> Iterable[tuple[list[str], int]]:
    batch: list[str] = []
    size = 0
    for sha256, content in wanted.items():
        if batch and (size + content.size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch, size
            batch, size = [], 0
        batch.append(sha256)
        size += content.size
    if batch:
        yield batch, size


async def _rows(session: Session, query: str, seat_id: UUID, digests: Iterable[str], *more: int) -> list[Any]:
    cursor = session.connection.cursor(binary=True, row_factory=tuple_row)
    return await (await cursor.execute(query, (seat_id, " ".join(digests), *more))).fetchall()


async def prune(tx: Session, seat_id: UUID) -> None:
    """Deletes what none of the seat's snapshots holds. Call it under `lock`."""
    if await tx.run(
        """
        DELETE FROM listings WHERE seat_id = $1 AND NOT EXISTS (
            SELECT FROM (SELECT jsonb_array_elements_text(details -> 'listings') AS digest FROM blobs
                         WHERE seat_id = $1 AND kind = 'snapshot') used
            WHERE decode(digest, 'hex') = listings.sha256)
        """,
        seat_id,
    ):
        await tx.run(
            """
            DELETE FROM contents WHERE seat_id = $1 AND sha256 IN (
                SELECT sha256 FROM contents WHERE seat_id = $1
                EXCEPT SELECT unnest(contents) FROM listings WHERE seat_id = $1)
            """,
            seat_id,
        )
