"""Finds the workspace's files that differ from its snapshot.

The workspace's own repository is never read: the harness could have written anything there.

In a plain folder every file is read, because on tmpfs a write through mmap updates no time stamp.
In an overlay, any change first copies the file and all its folders up, which gives them a new ctime, and no process
can set that. So whatever still has the inode and the ctime that it has in the shared checkout is untouched.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from ..failure import Failure
from ..protocol import OVERLAY_INODE_MASK, PATCH_BYTES, SHARED_CHECKOUT, SNAPSHOT_BYTES, WORKSPACE
from .objects import LINK, Content, Version, blob_hash, blocks_of, content_of, mode_of
from .paths import is_within

ROOT, LOWER = os.fsencode(WORKSPACE) + b"/", os.fsencode(SHARED_CHECKOUT) + b"/"


class Scan(NamedTuple):
    """What is in the workspace, before any file is read."""

    files: dict[bytes, os.stat_result]
    # Files, and whole folders, that count as they are in the snapshot.
    untouched: set[bytes]
    # What git cannot hold: FIFOs, sockets and other repositories' .git folders.
    special: list[bytes]

    def fingerprint(self) -> int:
        stamps = ((path, each.st_ino, each.st_ctime_ns, each.st_size) for path, each in self.files.items())
        return hash((*stamps, frozenset(self.untouched)))


class Scanner:
    def __init__(self, mounted: list[bytes], given: set[bytes], *, overlay: bool, final: bool) -> None:
        """The `mounted` folders belong to the seat, so inside them only the `given` paths are scanned: the
        request's input files and artifacts, and the snapshot's own files.

        A `final` scan runs when no other process is left, and may change permissions in order to read a file. An
        earlier scan changes nothing, and treats whatever it cannot read as untouched.
        """
        self._given, self._overlay, self._final = given, overlay, final
        self._skipped = {each for each in mounted if not any(is_within(path, each) for path in given)}
        self._mounts = tuple(each + b"/" for each in mounted if os.path.ismount(ROOT + each))

    def scan(self) -> Scan:
        found = Scan({}, set(), [])
        self._make_listable(b"")
        pending = os.listdir(ROOT)
        while pending:
            if (path := pending.pop()) == b".git" or path in self._skipped:
                continue
            try:
                pending += self._visit(path, found)
            except OSError:
                if self._final:
                    raise
                found.untouched.add(path)
        return found

    def _visit(self, path: bytes, found: Scan) -> list[bytes]:
        """Records the path in `found`. For a folder that has to be scanned, gives the paths inside it."""
        status = os.lstat(ROOT + path)
        is_git = path.rpartition(b"/")[2].lower() == b".git"
        if self._overlay and _is_as_in_checkout(path, status):
            found.untouched.add(path)
        elif stat.S_ISDIR(status.st_mode) and not is_git:
            self._make_listable(path)
            return [path + b"/" + name for name in os.listdir(ROOT + path)]
        elif path.startswith(self._mounts) and path not in self._given:
            pass
        elif is_git or not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            found.special.append(path)
        else:
            found.files[path] = status
        return []

    def _make_listable(self, folder: bytes) -> None:
        if self._final and not os.access(ROOT + folder, os.R_OK | os.X_OK):
            os.chmod(ROOT + folder, 0o700)

    def deleted(self, scan: Scan, before: dict[bytes, Version]) -> list[bytes]:
        """`before` holds the snapshot's files outside the untouched folders."""
        deleted = [path for path in before if path not in scan.files and path not in scan.untouched]
        if self._overlay and not all(path in self._given or os.path.lexists(LOWER + path) for path in deleted):
            raise Failure(
                "changes_unreadable", "The server's snapshot cache was deleted under the running task; run it again."
            )
        return deleted

    def edited(self, scan: Scan, before: dict[bytes, Version]) -> list[bytes]:
        known = ((path, status) for path, status in scan.files.items() if path in before)
        return [path for path, status in known if self._differs(path, status, before[path])]

    @contextlib.contextmanager
    def content(self, path: bytes, status: os.stat_result) -> Iterator[Content | None]:
        """The file's content, or None if a harness that is still running has made it unreadable since the scan."""
        mode = mode_of(status)
        if not self._final:
            yield _as_it_is_now(path, mode)
        elif mode == LINK:
            yield content_of(os.readlink(ROOT + path), LINK)
        else:
            if not status.st_mode & stat.S_IRUSR:
                os.chmod(ROOT + path, status.st_mode | stat.S_IRUSR)
            with open(ROOT + path, "rb", buffering=0) as file:
                yield Content(mode, status.st_size, blocks_of(file))

    def _differs(self, path: bytes, status: os.stat_result, original: Version) -> bool:
        if status.st_size > SNAPSHOT_BYTES:
            return True
        with self.content(path, status) as content:
            if content is None:
                return False
            digest = blob_hash(content.size)
            for block in content.blocks:
                digest.update(block)
        return Version(content.mode, digest.hexdigest()) != original


def _is_as_in_checkout(path: bytes, status: os.stat_result) -> bool:
    try:
        original = os.lstat(LOWER + path)
    except OSError:
        return False
    return status.st_ctime_ns == original.st_ctime_ns and not (status.st_ino ^ original.st_ino) & OVERLAY_INODE_MASK


def _as_it_is_now(path: bytes, mode: str) -> Content | None:
    """Reads a file that may still be changing. It is read whole, since git needs the size before the bytes."""
    with contextlib.suppress(OSError):
        if mode == LINK:
            return content_of(os.readlink(ROOT + path), LINK)
        with open(os.open(ROOT + path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            now = os.fstat(file.fileno())
            if stat.S_ISREG(now.st_mode) and now.st_size <= PATCH_BYTES:
                return content_of(file.read(now.st_size), mode)
    return None
