"""A snapshot on its way to the server as only those parts that the server lacks.

The body is a series of parts. Each is a header (one byte for its kind, then its size and its compressed size, as
big-endian numbers of eight bytes) and a zlib stream. The first is the table, which is the SHA-256 of each of the
manifest's listings, 32 bytes each. Listings and files' contents follow, in any order.
"""

import hashlib
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

# The same format as the standard zlib module, in a third of the time.
from isal import isal_zlib as zlib

from branchyard.contract.changes import SNAPSHOT_FILES
from branchyard.errors import Invalid, TooLarge
from branchyard.runner.git.objects import blob_hash
from branchyard.runner.network.connection import BLOCK_BYTES
from branchyard.runner.protocol import SNAPSHOT_BYTES
from branchyard.snapshots.manifest import LINE_BYTES, check_listing, check_size, sha256_of

TABLE, LISTING, CONTENT = b"T", b"L", b"C"
HEADER = struct.Struct(">cQQ")
DIGEST_BYTES = 32
MANIFEST_BYTES = SNAPSHOT_FILES * (LINE_BYTES + DIGEST_BYTES)
# zlib makes what it cannot compress a little longer.
PARTS_BYTES = (SNAPSHOT_BYTES + MANIFEST_BYTES) * 101 // 100 + SNAPSHOT_FILES * 128


class ReceivedContent(NamedTuple):
    size: int
    # Its blob id in git.
    object_id: bytes
    # Where its zlib stream lies in the upload's file.
    start: int
    end: int


@dataclass
class Upload:
    file: IO[bytes]
    table: list[str] = field(default_factory=list)
    # Both by their SHA-256.
    listings: dict[str, bytes] = field(default_factory=dict)
    contents: dict[str, ReceivedContent] = field(default_factory=dict)


class ContentHash:
    """Computes a content's SHA-256 and its git blob id while it is streamed."""

    def __init__(self, size: int) -> None:
        self.sha256 = hashlib.sha256()
        self.in_git = blob_hash(size)

    def watch(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self.sha256.update(block)
            self.in_git.update(block)
            yield block


def write_part(target: IO[bytes], kind: bytes, blocks: Iterable[bytes]) -> int:
    """Appends one part to `target`, and gives the offset at which its zlib stream starts."""
    start, size, compressor = target.tell() + HEADER.size, 0, zlib.compressobj(1)
    held = bytearray(HEADER.size)
    for block in blocks:
        size += len(block)
        held += compressor.compress(block)
        if len(held) > BLOCK_BYTES:
            target.write(held)
            held.clear()
    held += compressor.flush()
    header = HEADER.pack(kind, size, target.tell() + len(held) - start)
    if target.tell() < start:
        target.write(header + held[HEADER.size :])
    else:
        target.write(held)
        target.flush()
        os.pwrite(target.fileno(), header, start - HEADER.size)
    return start


def read_parts(source: IO[bytes]) -> Upload:
    """Computes every digest from the bytes received, so that a sender cannot store content under a false digest."""
    upload, manifest_bytes, content_bytes, counts = Upload(source), 0, 0, {TABLE: 0, LISTING: 0, CONTENT: 0}
    while header := source.read(HEADER.size):
        if len(header) < HEADER.size or header[:1] not in ((LISTING, CONTENT) if counts[TABLE] else (TABLE,)):
            raise Invalid("the body must be a table, then listings and contents")
        kind, size, compressed_size = HEADER.unpack(header)
        counts[kind] += 1
        start, blocks = source.tell(), _decompressed(source, size, compressed_size)
        check_size(counts[kind], content_bytes := content_bytes + size * (kind == CONTENT))
        if kind == CONTENT:
            names = ContentHash(size)
            sum(map(len, names.watch(blocks)))  # Read to the end, only to hash it.
            received = ReceivedContent(size, names.in_git.digest(), start, source.tell())
            upload.contents[names.sha256.hexdigest()] = received
        elif (manifest_bytes := manifest_bytes + size) > MANIFEST_BYTES:
            raise TooLarge(f"the listings are longer than those of {SNAPSHOT_FILES:,} files; send fewer")
        elif kind == LISTING:
            check_listing(listing := b"".join(blocks))
            upload.listings[sha256_of(listing)] = listing
        else:
            check_size(size // DIGEST_BYTES, 0)
            upload.table = b"".join(blocks).hex(" ", -DIGEST_BYTES).split()
            if size % DIGEST_BYTES or len(set(upload.table)) < len(upload.table):
                raise Invalid(f"the table must be distinct digests of {DIGEST_BYTES} bytes")
    if not counts[TABLE]:
        raise Invalid("the body is empty; it must begin with a table")
    return upload


def _decompressed(source: IO[bytes], size: int, compressed_size: int) -> Iterator[bytes]:
    damaged = Invalid("a part is not one whole zlib stream of the sizes that its header gives")
    if compressed_size > size * 101 // 100 + 64:
        raise damaged
    decompressor = zlib.decompressobj()
    while not decompressor.eof:
        if not (pending := decompressor.unconsumed_tail):
            pending = source.read(min(compressed_size, BLOCK_BYTES))
            compressed_size -= len(pending)
        try:
            block = decompressor.decompress(pending, BLOCK_BYTES)
        except zlib.error:  # type: ignore[misc]
            raise damaged from None
        if (size := size - len(block)) < 0 or not (pending or block or decompressor.eof):
            raise damaged
        yield block
    if size or compressed_size or decompressor.unused_data:
        raise damaged
