"""Lists the files that a repository and its submodules track."""

import os
import re
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from branchyard.worktree.reading import git
from branchyard.worktree.secret_files import stored_encrypted

SUBMODULE = b"160000"
SKIP_WORKTREE = b"S"
INDEX_LINE = re.compile(rb"(.) (\d+) (\w+) \d\t([^\0]*)\0")
EDITED = ("diff-files", "-z", "--name-only", "--ignore-submodules", "--diff-filter=d")
UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")


@dataclass
class Tracked:
    """All paths start at the top of the outermost repository."""

    files: list[bytes] = field(default_factory=list)
    sparse: set[bytes] = field(default_factory=set)
    submodules: list[bytes] = field(default_factory=list)
    uninitialised: list[bytes] = field(default_factory=list)
    # One future per repository. These git commands are slow, so they run while the caller reads the files.
    _encrypted: list[Future[list[bytes]]] = field(default_factory=list)

    def encrypted(self) -> list[bytes]:
        return [path for paths in self._encrypted for path in paths.result()]

    def untracked(self, root: Path) -> list[bytes]:
        prefixes = [b"", *(path + b"/" for path in self.submodules)]
        return [prefix + path for prefix in prefixes for path in _paths(root / os.fsdecode(prefix), *UNTRACKED)]

    def add_repository(self, root: Path, background: Executor, prefix: bytes = b"") -> None:
        top = os.fsencode(root) + b"/"

        @cache
        def is_real(folder: bytes) -> bool:
            """A tracked folder may since have been replaced by a link, which is not to be followed."""
            return not folder or (is_real(folder.rpartition(b"/")[0]) and not os.path.islink(top + folder))

        def encrypted() -> list[bytes]:
            return [prefix + path for path in stored_encrypted(root, blob_ids, edited.result())]

        edited = background.submit(_paths, root, *EDITED)
        blob_ids, submodules = {}, set()
        for tag, mode, object_id, path in INDEX_LINE.findall(git(root, "ls-files", "-z", "-t", "--stage")):
            if tag == SKIP_WORKTREE and not os.path.lexists(top + path):
                self.sparse.add(prefix + path)
            elif mode == SUBMODULE:
                submodules.add(path)
            elif is_real(path.rpartition(b"/")[0]):
                blob_ids[path] = object_id
        self._encrypted.append(background.submit(encrypted))
        self.files += [prefix + path for path in blob_ids]
        for path in sorted(submodules):
            if is_real(path) and os.path.exists(top + path + b"/.git"):
                self.submodules.append(prefix + path)
                self.add_repository(root / os.fsdecode(path), background, prefix + path + b"/")
            else:
                self.uninitialised.append(prefix + path)


def _paths(root: Path, *arguments: str) -> list[bytes]:
    return git(root, *arguments).split(b"\0")[:-1]
