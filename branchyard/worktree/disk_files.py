"""The files of a snapshot that come from this machine's disk."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from branchyard.errors import Invalid
from branchyard.runner.git.objects import LINK, Content, blocks_of, content_of, mode_of
from branchyard.runner.git.paths import by_whole_folders
from branchyard.snapshots.manifest import ListedFile, check_size, shown
from branchyard.worktree.reading import files_in
from branchyard.worktree.secret_files import START_BYTES, is_secret
from branchyard.worktree.stat_cache import StatCache, stamp_of
from branchyard.worktree.tracked import Tracked


@dataclass
class LeftOut:
    secrets: set[str] = field(default_factory=set)
    untracked: set[str] = field(default_factory=set)
    submodules: set[str] = field(default_factory=set)
    sparse: set[str] = field(default_factory=set)
    special: set[str] = field(default_factory=set)


class DiskFiles:
    def __init__(self) -> None:
        self.left_out = LeftOut()
        # All likely secrets, including those that are sent anyway because the person named them.
        self.secrets: set[bytes] = set()
        self.listed: dict[bytes, ListedFile] = {}
        self._present: dict[bytes, os.stat_result] = {}
        self._sources: dict[bytes, bytes] = {}
        self._named: set[bytes] = set()
        self._tracked = Tracked()

    def add_tracked(self, root: Path, tracked: Tracked) -> None:
        top = os.fsencode(root) + b"/"
        self._sources |= {path: top + path for path in tracked.files}
        self._tracked = tracked
        self.left_out.submodules = set(map(shown, tracked.uninitialised))
        self.left_out.sparse = set(map(shown, by_whole_folders(tracked.sparse, tracked.files)))

    def add_named(self, paths: Iterable[Path], root: Path) -> None:
        """Adds files and folders that the person named. Those outside `root` are put at the top of the snapshot."""
        for given in paths:
            path = _real(given.parent) / given.name if given.name not in ("", "..") else _real(given)
            if not path.exists():
                raise Invalid(f"cannot read {given}: there is no such file")
            base = root if path.is_relative_to(root) else path.parent
            for file in files_in(path):
                self._sources[os.fsencode(file.relative_to(base))] = os.fsencode(_real(file))
            self._named.add(os.fsencode(path.relative_to(base)))

    def list_files(self, cache: StatCache | None = None) -> dict[bytes, ListedFile]:
        """Reads the files that the cache does not know, and leaves out the secrets."""
        self._present = self._stat_files()
        known, read_now = cache.known if cache else {}, {}
        for path, status in self._present.items():
            entry, stamp = known.get(path), stamp_of(status)
            if not entry or entry[0] != stamp:
                entry = read_now[path] = (stamp, *self._digest(path))
            if entry[2]:
                self.secrets.add(path)
            self.listed[path] = ListedFile(mode_of(status), entry[1])
        if cache:
            cache.save(read_now, self._present)
        self.secrets.update(self._tracked.encrypted())
        for path in self.secrets - self._named:
            if self.listed.pop(path, None):
                self.left_out.secrets.add(shown(path))
        return self.listed

    def note_untracked(self, paths: list[bytes]) -> None:
        self.left_out.untracked = {shown(path) for path in paths if path.rstrip(b"/") not in self._named}

    def read(self, paths: Iterable[bytes]) -> Iterator[tuple[bytes, Content]]:
        """Streams files that `list_files` gave. Each content must be read before the next is asked for."""
        for path in paths:
            status = self._present[path]
            if stat.S_ISLNK(status.st_mode):
                yield path, content_of(os.readlink(self._sources[path]), LINK)
            else:
                with open(self._sources[path], "rb", buffering=0) as file:
                    yield path, Content(mode_of(status), status.st_size, blocks_of(file))

    def _digest(self, path: bytes) -> tuple[str, bool]:
        """The file's SHA-256, and whether it looks like a secret. One read gives both, so they cover the same bytes."""
        digest, start = hashlib.sha256(), b""
        for _, content in self.read([path]):
            for block in content.blocks:
                start += block[: START_BYTES - len(start)]
                digest.update(block)
        return digest.hexdigest(), content.mode != LINK and is_secret(path, start)

    def _stat_files(self) -> dict[bytes, os.stat_result]:
        """Stats every file before any is read, so that an oversized snapshot is refused at once."""
        present = {}
        for path, source in self._sources.items():
            try:
                status = os.lstat(source)
            except (FileNotFoundError, NotADirectoryError):  # Deleted, and not yet committed.
                continue
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                present[path] = status
            elif not stat.S_ISDIR(status.st_mode):
                self.left_out.special.add(shown(path))
        check_size(len(present), sum(status.st_size for status in present.values()))
        return present


def _real(path: Path) -> Path:
    """Unlike `resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))
