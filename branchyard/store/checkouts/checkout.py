"""One folder of the cache: a repository that holds exactly one snapshot, and no object of any other.

Its record is written last and deleted first, so a folder that has one is whole.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO
from uuid import UUID

from branchyard.runner.git.ignoring import exclude_file
from branchyard.runner.git.objects import Objects, Version, finish
from branchyard.runner.git.packs import files_of, packs_in

# What a file takes on disk beyond its bytes: half a block, and its share of the folders and the index.
FILE_OVERHEAD_BYTES = 4096
# The number of the blob type in git's pack format.
BLOB = 3
# The objects are kept in packs of about this size, so that an edit rewrites few of them.
PACK_BYTES = 8 * 2**20
# In a pack's index (version 2), the object ids begin at this offset. The four bytes before it hold their count.
IDS_START = 8 + 256 * 4


@dataclass
class CheckoutRecord:
    snapshot: str
    tree: str
    # Empty for a snapshot that 0.1.0 stored as a pack.
    listings: list[str] = field(default_factory=list)
    sample: list[int] = field(default_factory=list)
    pack_files: list[str] = field(default_factory=list)
    disk_bytes: int = 0
    has_files: bool = False


class Checkout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.workspace = folder / "workspace"
        self._record = folder / "record.json"
        self._users = folder / "users"

    def record(self) -> CheckoutRecord | None:
        with suppress(OSError, ValueError, TypeError):
            record = CheckoutRecord(**json.loads(self._record.read_bytes()))
            return record if record.pack_files == self.pack_files() else None
        return None

    def write_record(self, record: CheckoutRecord) -> None:
        self._record.write_text(json.dumps(asdict(record)))

    def forget(self) -> None:
        self._record.unlink(missing_ok=True)

    def delete(self) -> None:
        self.forget()
        shutil.rmtree(self.folder, ignore_errors=True)

    def idle_seconds(self) -> float:
        with suppress(OSError):
            return time.time() - self._record.stat().st_mtime
        return float("inf")

    def touch(self) -> None:
        os.utime(self._record)

    def users(self) -> list[UUID]:
        """The sandboxes that have mounted it, and may still be running."""
        return [UUID(path.name) for path in self._users.glob("*")]

    def add_user(self, sandbox_id: UUID) -> None:
        self._users.mkdir(exist_ok=True)
        (self._users / str(sandbox_id)).touch()

    def remove_user(self, sandbox_id: UUID) -> None:
        (self._users / str(sandbox_id)).unlink(missing_ok=True)

    def pack_files(self) -> list[str]:
        return sorted(os.listdir(self.workspace / ".git/objects/pack"))

    def packs(self) -> list[str]:
        return packs_in(f"{self.workspace}/.git")

    def objects(self) -> Objects:
        self.folder.mkdir(0o700, exist_ok=True)
        return Objects(f"{self.workspace}/.git")

    def link_packs(self, objects: Objects) -> None:
        """Hard-links this checkout's packs into `objects`, where they survive whatever then happens to this folder."""
        for source in files_of(self.packs()):
            target = f"{objects.pack_folder}/{os.path.basename(source)}"
            if not os.path.exists(target):
                try:
                    os.link(source, target)
                except OSError:  # Another file system.
                    shutil.copyfile(source, target)

    def add_tree(self, onto: str, new_blobs: IO[bytes], edits: Iterable[tuple[bytes, Version | None]]) -> str:
        objects = self.objects()
        # The only loose objects are the commits that `write_files` made for earlier snapshots.
        for commits in Path(objects.folder).glob("objects/??"):
            shutil.rmtree(commits)
        new_blobs.seek(0)
        finish(objects.start("index-pack", "--stdin", source=new_blobs))
        return objects.build(onto, edits)

    def move_to(self, tree: str, with_files: bool) -> None:
        """Drops the objects that `tree` does not need and, if `with_files`, checks its files out.

        The two steps run in parallel. Each is slow in a large repository, and git can read objects during a repack.
        """
        objects = self.objects()
        with ThreadPoolExecutor() as background:
            repacking = background.submit(self._keep_only, objects, tree)
            if with_files:
                self.write_files(objects, tree)
            repacking.result()

    def _keep_only(self, objects: Objects, tree: str) -> None:
        """Deletes every packed object that is not in `tree`, so that workers cannot read an earlier snapshot."""
        wanted = objects.run("rev-list", "--objects", "--no-object-names", tree).decode().split()
        allowed, kept, outdated = set(wanted), set(), []
        for pack in self.packs():
            ids = _ids_in(pack)
            # Keep a pack if all its objects are wanted and its size is right. Repacking joins small packs and splits
            # large ones, but cannot split one that holds a single object.
            size = os.path.getsize(f"{pack}.pack")
            if size > PACK_BYTES // 4 and (size <= PACK_BYTES or len(ids) == 1) and allowed.issuperset(ids):
                kept.update(ids)
            else:
                outdated.append(pack)
        rest = "".join(f"{each}\n" for each in wanted if each not in kept).encode()
        packing = ("pack-objects", "--quiet", "--non-empty", "--window=0", "--depth=0", f"--max-pack-size={PACK_BYTES}")
        names = objects.run(*packing, f"{objects.pack_folder}/pack", feed=rest).decode().split()
        # A pack is named after its content, so a new pack can have an outdated one's name. Do not delete that one.
        for pack in set(outdated) - {f"{objects.pack_folder}/pack-{name}" for name in names}:
            for path in files_of([pack]):
                os.unlink(path)
            # From 2.41 on, git also writes a reverse index beside each pack.
            Path(f"{pack}.rev").unlink(missing_ok=True)

    def write_files(self, objects: Objects, tree: str) -> None:
        """Checks the tree out. It writes only the files that differ, including any that a /tmp cleaner has removed."""
        objects.commit(tree)
        objects.write("info/exclude", exclude_file(""))
        objects.check_out(str(self.workspace), tree)


def _ids_in(pack: str) -> list[str]:
    with open(f"{pack}.idx", "rb") as index:
        count = int.from_bytes(index.read(IDS_START)[-4:])
        return index.read(20 * count).hex(" ", 20).split()


class PackWriter:
    """Makes a git pack of contents as they are stored, without compressing them again."""

    def __init__(self, target: IO[bytes], count: int) -> None:
        self._target = target
        self._checksum = hashlib.sha1(usedforsecurity=False)
        self._write(b"PACK" + (2).to_bytes(4) + count.to_bytes(4))

    def add(self, chunks: Iterable[tuple[int, int, bytes]]) -> None:
        self._write(b"".join((b"" if position else _blob_header(size)) + data for size, position, data in chunks))

    def finish(self) -> None:
        self._target.write(self._checksum.digest())
        self._target.flush()

    def _write(self, data: bytes) -> None:
        self._checksum.update(data)
        self._target.write(data)


def _blob_header(size: int) -> bytes:
    """The type and the size's lowest four bits, then seven bits at a time. A top bit says that more follow."""
    header = [BLOB << 4 | size & 0xF]
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
