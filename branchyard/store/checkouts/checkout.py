"""One folder of the cache: a repository that holds exactly one snapshot, and no object of any other.

Its record is written last and deleted first, so a folder that has one is whole.
"""

import json
import os
import shutil
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import UUID

from branchyard.runner.git.ignoring import exclude_file
from branchyard.runner.git.objects import Objects, Version
from branchyard.runner.git.packs import files_of, packs_in
from branchyard.store.checkouts.pack_files import ids_in

# What a file takes on disk beyond its bytes: half a block, and its share of the folders and the index.
FILE_OVERHEAD_BYTES = 4096
# The objects are spread over about this many packs, so that an edit rewrites only a small share of them. More packs
# would slow every git process.
PACK_COUNT = 16
# The smallest size at which git will split a pack.
LEAST_PACK_BYTES = 2**20
CHECKOUT_PROCESSES = min(os.cpu_count() or 1, 4)
LISTED_ID = slice(len("100644 blob "), len("100644 blob ") + 40)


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

    def add_tree(self, onto: str, edits: Iterable[tuple[bytes, Version | None]]) -> str:
        objects = self.objects()
        # The only loose objects are the commits that `write_files` made for earlier snapshots.
        for commits in Path(objects.folder).glob("objects/??"):
            shutil.rmtree(commits)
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
        # This is three times as quick as `git rev-list --objects`. git quotes any line break in a name.
        listing = objects.run("ls-tree", "-r", "-t", tree).decode("latin-1").split("\n")[:-1]
        wanted = {tree, *(line[LISTED_ID] for line in listing)}
        sizes = {pack: os.path.getsize(f"{pack}.pack") for pack in self.packs()}
        pack_bytes = pack_bytes_for(sum(sizes.values()))
        held = {pack: ids_in(pack) for pack in sizes}
        # Edits leave small packs, which are joined. They stay apart from what remains of the large ones, because the
        # same files tend to be edited again.
        small = [pack for pack in sizes if sizes[pack] <= pack_bytes // 4]
        large = [pack for pack in sizes if pack not in small and not wanted.issuperset(held[pack])]
        for pack in sizes.keys() - {*small, *large}:
            wanted.difference_update(held[pack])
        packing = ("pack-objects", "--quiet", "--non-empty", "--window=0", "--depth=0", f"--max-pack-size={pack_bytes}")
        survivors = wanted.intersection(each for pack in large for each in held[pack])
        names = []
        for ids in filter(None, [survivors, wanted - survivors]):
            feed = "".join(f"{each}\n" for each in sorted(ids)).encode()
            names += objects.run(*packing, f"{objects.pack_folder}/pack", feed=feed).decode().split()
        # A pack is named after its content, so a new pack can have an outdated one's name. Do not delete that one.
        for pack in {*small, *large} - {f"{objects.pack_folder}/pack-{name}" for name in names}:
            for path in files_of([pack]):
                os.unlink(path)
            # From 2.41 on, git also writes a reverse index beside each pack.
            Path(f"{pack}.rev").unlink(missing_ok=True)

    def write_files(self, objects: Objects, tree: str) -> None:
        """Checks the tree out. It writes only the files that differ, including any that a /tmp cleaner has removed."""
        objects.commit(tree)
        objects.write("info/exclude", exclude_file(""))
        objects.check_out(str(self.workspace), tree, CHECKOUT_PROCESSES)


def pack_bytes_for(total_bytes: int) -> int:
    return max(total_bytes // PACK_COUNT, LEAST_PACK_BYTES)
