"""Turns what differs in the workspace into a patch, and names what is left out of it."""

from __future__ import annotations

import bisect
import os
import stat
from collections.abc import Iterable, Iterator
from functools import partial

from ..failure import Failure
from ..protocol import PATCH_BYTES, SNAPSHOT_BYTES
from .ignoring import ignored, is_rule_file
from .objects import LINK, Content, Objects, Version
from .paths import by_whole_folders
from .scanning import Scanner

SIZES = "--batch-check=%(objectsize)"


class WorkspaceChanges:
    def __init__(
        self, objects: Objects, base: str, scanner: Scanner, artifacts: list[bytes], personal_rules: dict[str, str]
    ) -> None:
        self._objects, self._base, self._scanner, self._personal_rules = objects, base, scanner, personal_rules
        scan = self._scan = scanner.scan()
        # Listing a whole tree at once is ten times quicker than asking for each of its folders.
        before = self._before = (
            objects.files_within(base, lambda folder: folder not in scan.untouched)
            if scan.untouched
            else objects.files(base)
        )
        self._deleted, self._edited = scanner.deleted(scan, before), scanner.edited(scan, before)
        new = [path for path in scan.files if path not in before]
        self._ignored = self._ignored_before_and_after(new) - set(artifacts)
        self._caches = ignored(objects, self._ignored, [], {}) if self._ignored else set()
        self._added = [path for path in new if path not in self._ignored]
        self._tree = self._with_moved_files(self._build())

    def patch(self) -> bytes:
        patch = bytearray()
        for block in self._objects.patch(self._base, self._tree):
            patch += block
            if len(patch) > PATCH_BYTES:
                raise self._too_large()
        return bytes(patch)

    def left_out(self) -> list[str]:
        """A folder that is left out whole is named once. Caches, which nobody misses, come last."""
        paths = sorted([*self._ignored, *self._scan.special], key=lambda path: (path in self._caches, path))
        kept = {*self._before, *self._added, *self._scan.untouched}.difference(self._deleted)
        return [name.decode(errors="replace") for name in by_whole_folders(paths, kept)]

    def _ignored_before_and_after(self, new: list[bytes]) -> set[bytes]:
        """The new files that both the snapshot's ignore rules and the workspace's match.

        So a worker cannot hide a file by adding a rule, and can include one by removing a rule.
        """
        if not new:
            return set()
        old_rules = {path: each for path, each in self._before.items() if is_rule_file(path) and each.mode != LINK}
        matched = ignored(self._objects, new, self._stored(old_rules), self._personal_rules)
        changed = {path for path in (*self._deleted, *self._edited, *new) if is_rule_file(path)}
        if not (matched and changed):
            return matched
        kept = {path: version for path, version in old_rules.items() if path not in changed}
        written = [path for path in changed if path in self._scan.files and self._is_regular(path)]
        rule_files = (each for source in (self._stored(kept), self._read(written)) for each in source)
        return ignored(self._objects, matched, rule_files, self._personal_rules)

    def _build(self) -> str:
        if sum(self._size(path) for path in self._edited + self._added) > SNAPSHOT_BYTES:
            raise self._too_large()

        def edits() -> Iterator[tuple[bytes, Content | None]]:
            yield from ((path, None) for path in self._deleted)
            yield from self._read(self._edited + self._added)

        return self._objects.build(self._base, edits())

    def _with_moved_files(self, tree: str) -> str:
        """A deleted file may have been moved to an ignored path. Leaving that out would lose the file."""
        if not (self._deleted and self._ignored):
            return tree
        explained = self._renames(tree)
        if not (missing := [path for path in self._deleted if path not in explained]):
            return tree
        renames = self._renames(self._objects.build(tree, self._read(self._ignored_of_similar_size(missing))))
        moved = {renames[path] for path in missing if path in renames} & self._ignored
        # git does not detect the rename of a small or heavily edited file, so match the rest by file name.
        by_name: dict[bytes, list[bytes]] = {}
        for path in sorted(self._ignored - self._caches - moved):
            by_name.setdefault(os.path.basename(path), []).append(path)
        for old in missing:
            if old not in renames and (namesakes := by_name.get(os.path.basename(old))):
                moved.add(new := max(namesakes, key=partial(_shared_ending, old)))
                namesakes.remove(new)
        self._ignored -= moved
        self._added += moved
        return self._build() if moved else tree

    def _ignored_of_similar_size(self, missing: list[bytes]) -> list[bytes]:
        """The ignored files that are worth comparing with the missing ones: build output can be vast."""
        ids = "".join(f"{self._before[path].id}\n" for path in missing).encode()
        sizes = sorted(filter(None, map(int, self._objects.run("cat-file", SIZES, feed=ids).split())))
        chosen, room = [], SNAPSHOT_BYTES
        for path in sorted(self._ignored, key=lambda path: (path in self._caches, self._size(path))):
            size = self._size(path)
            # Installed packages hold many lookalikes, so among them only an unedited file counts as moved.
            least, most = (size, size) if path in self._caches else (size // 2, size * 2)
            if bisect.bisect_left(sizes, least) < bisect.bisect_right(sizes, most) and size <= room:
                chosen.append(path)
                room -= size
        return chosen

    def _renames(self, tree: str) -> dict[bytes, bytes]:
        listing = ("diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status")
        fields = self._objects.run(*listing, self._base, tree).split(b"\0")
        return dict(zip(fields[1::3], fields[2::3]))

    def _stored(self, files: dict[bytes, Version]) -> Iterable[tuple[bytes, Content]]:
        return zip(files, self._objects.contents(files.values()))

    def _read(self, paths: list[bytes]) -> Iterator[tuple[bytes, Content]]:
        for path in paths:
            with self._scanner.content(path, self._scan.files[path]) as content:
                if content:
                    yield path, content

    def _size(self, path: bytes) -> int:
        return self._scan.files[path].st_size

    def _is_regular(self, path: bytes) -> bool:
        return stat.S_ISREG(self._scan.files[path].st_mode)

    def _too_large(self) -> Failure:
        paths = sorted(self._edited + self._added, key=self._size, reverse=True)[:3]
        largest = ", ".join(f"{path.decode(errors='replace')!r} ({self._size(path)} bytes)" for path in paths)
        return Failure(
            "changes_too_large",
            f"The changes are over the limit of {PATCH_BYTES // 2**20} MiB as a patch."
            + (f" Have the project's .gitignore cover build output. Largest: {largest}." if paths else ""),
        )


def _shared_ending(one: bytes, other: bytes) -> int:
    return len(os.path.commonpath([one[::-1], other[::-1]]))
