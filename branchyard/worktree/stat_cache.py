"""Remembers the digests of a working tree's files, so that a further snapshot reads only those that changed.

As in git's index, a file counts as unchanged only if its size, mode, inode, mtime and ctime all are, and only if it
was already older than the record. A change within one tick of the file system's clock could look like none.
"""

import hashlib
import marshal
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from branchyard.worktree import secret_files

# The coarsest time stamp resolution of a common file system (FAT).
SETTLED_NANOSECONDS = 2 * 10**9
MOST_BYTES = 128 * 2**20
# The time to store one cache entry, and to open one file, each as the number of bytes hashed in that time.
ENTRY_COST, FILE_COST = 1000, 50_000

# A file's stamp, the SHA-256 of its content, and whether it looks like a secret.
Known = tuple[int, str, bool]


def stamp_of(status: os.stat_result) -> int:
    """One 64-bit hash, because a cache of the five numbers themselves takes twice as long to load."""
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, status.st_mode))


class StatCache:
    """If the cache is missing, damaged or cannot be written, the files are simply read again."""

    def __init__(self, root: Path) -> None:
        self._path = user_cache_path("branchyard") / "digests" / hashlib.sha256(os.fsencode(root)).hexdigest()
        self._settled = time.time_ns() - SETTLED_NANOSECONDS
        self.known: dict[bytes, Known] = {}
        with suppress(OSError, ValueError):
            stored = self._path.read_bytes()
            if stored[:32] == _checksum(stored[32:]):
                self.known = marshal.loads(stored[32:])

    def save(self, read_now: dict[bytes, Known], present: dict[bytes, os.stat_result]) -> None:
        """Adds the `read_now` entries, unless rewriting the cache would take longer than reading those files again.

        Skipping is safe, because an outdated entry never matches its file's status.
        """
        changed_at = {path: max(present[path].st_mtime_ns, present[path].st_ctime_ns) for path in read_now}
        new = {path: each for path, each in read_now.items() if changed_at[path] < self._settled}
        if sum(FILE_COST + present[path].st_size for path in new) <= ENTRY_COST * len(present):
            return
        settled = {path: each for path, each in self.known.items() if path in present} | new
        with suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as draft:
                draft.write(_checksum(data := marshal.dumps(settled)) + data)
            os.replace(draft.name, self._path)
            self._trim()

    def _trim(self) -> None:
        total = 0
        for entry in sorted(os.scandir(self._path.parent), key=lambda entry: -entry.stat().st_mtime):
            if (total := total + entry.stat().st_size) > MOST_BYTES:
                os.unlink(entry)


def _checksum(data: bytes) -> bytes:
    """Also covers the rules for secrets, so that a release with new ones does not trust the old verdicts."""
    return hashlib.sha256(secret_files.RULES + data).digest()
