"""Git's pack files and their indexes (version 2), as `man gitformat-pack` describes them.

Postgres holds each content as a pack does, along with its object id. So writing the files here takes a small part of
the time that `git index-pack` would take to decompress and hash everything again.
"""

import hashlib
import struct
import tempfile
import zlib
from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path
from typing import IO

BLOB = 3
PACK_START, INDEX_START = b"PACK\0\0\0\2", b"\xfftOc\0\0\0\2"
# In an index, the object ids begin at this offset. The four bytes before it hold their count.
IDS_START = len(INDEX_START) + 256 * 4


def ids_in(pack: str) -> list[str]:
    with open(f"{pack}.idx", "rb") as index:
        count = int.from_bytes(index.read(IDS_START)[-4:])
        return index.read(20 * count).hex(" ", 20).split()


class PackWriter:
    """Writes contents into `folder`, as packs that end once they have reached `pack_bytes`."""

    def __init__(self, folder: str, pack_bytes: int) -> None:
        self._folder, self._pack_bytes = folder, pack_bytes
        self._draft: IO[bytes] | None = None
        # For each object of the open pack, the CRC-32 of its entry and that entry's offset.
        self._checksums: dict[bytes, int] = {}
        self._offsets: dict[bytes, int] = {}

    def add(self, chunks: Iterable[tuple[bytes, int, int, bytes]]) -> None:
        """Takes what `listings.read_contents` gives."""
        for object_id, size, position, data in chunks:
            if self._draft and not position and self._draft.tell() >= self._pack_bytes:
                self.end_pack()
            if not self._draft:
                self._draft = tempfile.NamedTemporaryFile(dir=self._folder, delete=False)  # noqa: SIM115
                self._draft.write(PACK_START + bytes(4))
            if not position:
                self._offsets[object_id], data = self._draft.tell(), _blob_header(size) + data
            self._checksums[object_id] = zlib.crc32(data, self._checksums[object_id] if position else 0)
            self._draft.write(data)

    def end_pack(self) -> None:
        if not (draft := self._draft):
            return
        ids = sorted(self._offsets)
        with draft:
            draft.seek(len(PACK_START))
            draft.write(len(ids).to_bytes(4))
            draft.seek(0)
            name = hashlib.file_digest(draft, lambda: hashlib.sha1(usedforsecurity=False)).digest()  # type: ignore[call-overload]
            draft.write(name)
        first_bytes = [each[0] for each in ids]
        index = INDEX_START + _numbers([bisect_right(first_bytes, byte) for byte in range(256)]) + b"".join(ids)
        # A snapshot is far smaller than the 2 GiB from which offsets need a further table.
        index += _numbers([self._checksums[each] for each in ids]) + _numbers([self._offsets[each] for each in ids])
        index += name
        pack = Path(draft.name).replace(f"{self._folder}/pack-{name.hex()}.pack")
        pack.chmod(0o444)
        # Another checkout may hold a hard link to an index of this name, so never write into one.
        pack.with_suffix(".idx").unlink(missing_ok=True)
        pack.with_suffix(".idx").write_bytes(index + hashlib.sha1(index, usedforsecurity=False).digest())
        self._draft, self._checksums, self._offsets = None, {}, {}


def _numbers(numbers: list[int]) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)


def _blob_header(size: int) -> bytes:
    """The type and the size's lowest four bits, then seven bits at a time. A top bit says that more follow."""
    header = [BLOB << 4 | size & 0xF]
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
