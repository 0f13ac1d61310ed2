"""Lists the files that a repository and its submodules track."""

import os
import re
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from pathlib import Path

from branchyard.runner.git.paths import all_folders
from branchyard.worktree.reading import git
from branchyard.worktree.secret_files import stored_encrypted, with_any_filter

SUBMODULE = b"160000"
SKIP_WORKTREE = b"S"
UNUSUAL_LINE = re.compile(b"%s|. %s" % (SKIP_WORKTREE, SUBMODULE))
MODE_AT, BLOB_ID_AT = len("H "), len("H 100644 ")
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
    _untracked: list[Future[list[bytes]]] = field(default_factory=list)

    def encrypted(self) -> list[bytes]:
        return [path for paths in self._encrypted for path in paths.result()]

    def untracked(self) -> list[bytes]:
        return [path for paths in self._untracked for path in paths.result()]

    def add_repository(self, root: Path, background: Executor, prefix: bytes = b"") -> None:
        top = os.fsencode(root) + b"/"
        lines = _paths(root, "ls-files", "-z", "-t", "--stage")
        edited, filtered = background.submit(_paths, root, *EDITED), background.submit(with_any_filter, root)
        # Each line is a tag, a mode, a blob id and a stage, all of fixed widths, and then a tab and the path.
        tab = lines[0].index(b"\t") if lines else 0
        blob_ids = {line[tab + 1 :]: line[BLOB_ID_AT : tab - 2] for line in lines}
        submodules = set()
        for line in filter(UNUSUAL_LINE.match, lines):
            if line.startswith(SKIP_WORKTREE) and not os.path.lexists(top + line[tab + 1 :]):
                self.sparse.add(prefix + line[tab + 1 :])
            elif line.startswith(SUBMODULE, MODE_AT):
                submodules.add(line[tab + 1 :])
            else:
                continue
            blob_ids.pop(line[tab + 1 :], None)
        if links := _folders_now_links(top, [*blob_ids, *submodules]):
            blob_ids = {path: each for path, each in blob_ids.items() if not path.startswith(links)}

        def encrypted() -> list[bytes]:
            return [prefix + path for path in stored_encrypted(root, blob_ids, filtered.result(), edited.result())]

        self._encrypted.append(background.submit(encrypted))
        self._untracked.append(background.submit(lambda: [prefix + path for path in _paths(root, *UNTRACKED)]))
        self.files += [prefix + path for path in blob_ids]
        for path in sorted(submodules):
            if not (path.startswith(links) or os.path.islink(top + path)) and os.path.exists(top + path + b"/.git"):
                self.submodules.append(prefix + path)
                self.add_repository(root / os.fsdecode(path), background, prefix + path + b"/")
            else:
                self.uninitialised.append(prefix + path)


def _folders_now_links(top: bytes, paths: list[bytes]) -> tuple[bytes, ...]:
    """A tracked folder may since have been replaced by a link, which is not to be followed. Each ends in a slash."""
    return tuple(folder + b"/" for folder in all_folders(paths) if os.path.islink(top + folder))


def _paths(root: Path, *arguments: str) -> list[bytes]:
    return git(root, *arguments).split(b"\0")[:-1]
