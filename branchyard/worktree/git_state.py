"""What a workspace gets of a repository besides its files: tags, history and the person's ignore rules.

It is stored as a second snapshot, which store/snapshots/histories.py reads.
"""

import codecs
import json
import os
from collections.abc import Iterator
from pathlib import Path

from branchyard.runner.git.objects import Content, content_of
from branchyard.snapshots.git_state import INDEX, GitState, PastCommit, PastTag
from branchyard.snapshots.manifest import ListedFile, digests_of
from branchyard.worktree.commit_graph import commits_and_tags
from branchyard.worktree.disk_files import DiskFiles
from branchyard.worktree.past_files import PastFiles
from branchyard.worktree.reading import git
from branchyard.worktree.tracked import Tracked

COMMIT_FORMAT = "%an <%ae> %ad%x00%cn <%ce> %cd%x00%B%x00"


class GitStateFiles:
    def __init__(self, root: Path, tracked: Tracked, disk: DiskFiles, history: int) -> None:
        commits, tags = commits_and_tags(root, history)
        last = dict(list(commits.items())[:history])
        self._past = PastFiles(root, last, tracked, disk) if last else None
        positions = {name: position for position, name in enumerate(reversed(commits))}
        listed = {
            name: PastCommit(
                parents=[positions[parent] for parent in commits[name].parents],
                time=commits[name].time,
                author=None,
                committer=None,
                message=None,
                changes=self._past.changes(name) if self._past and name in last else [],
            )
            for name in positions
        }
        for name, (author, committer, message) in _descriptions(root, list(last)).items():
            listed[name].update({"author": author, "committer": committer, "message": message})
        tops = ["", *map(os.fsdecode, tracked.submodules)]
        self._state = GitState(
            commits=list(listed.values()),
            tags=[PastTag(name=tag.name, commit=positions[tag.commit], time=tag.time) for tag in tags],
            ignore={top: rules for top in tops if (rules := _personal_rules(root / top)) or top},
        )

    def __bool__(self) -> bool:
        return any(self._state.values())

    def list_files(self) -> dict[bytes, ListedFile]:
        return digests_of(self.read([INDEX])) | (self._past.list_files() if self._past else {})

    def read(self, names: list[bytes]) -> Iterator[tuple[bytes, Content]]:
        if INDEX in names:
            yield INDEX, content_of(json.dumps(self._state).encode())
        if self._past:
            yield from self._past.read(names)


def _descriptions(root: Path, commits: list[str]) -> dict[str, list[str]]:
    """Each commit's author, committer and message."""
    if not commits:
        return {}
    listing = ("rev-list", "--no-walk=unsorted", "--stdin", "--date=raw", "--encoding=UTF-8")
    fields = os.fsdecode(git(root, *listing, f"--format=%x00{COMMIT_FORMAT}", feed="\n".join(commits).encode()))
    parts = fields.split("\0")
    return {commit: parts[4 * number + 1 : 4 * number + 4] for number, commit in enumerate(commits)}


def _personal_rules(root: Path) -> str:
    """The global ignore file, then info/exclude, which overrules it."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    places = (
        git(root, "config", "--type=path", f"--default={usual}", "core.excludesFile"),
        git(root, "rev-parse", "--git-path", "info/exclude"),
    )
    files = (root / os.fsdecode(place.removesuffix(b"\n")) for place in places)
    texts = (file.read_bytes().removeprefix(codecs.BOM_UTF8) for file in files if file.is_file())
    lines = (line for text in texts for line in text.split(b"\n"))
    return os.fsdecode(b"\n".join(line for line in lines if line.strip() and not line.startswith(b"#")))
