"""Takes a snapshot of a working tree or of an earlier round's result, and stores it on the server."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from branchyard.client.seat import Client
from branchyard.contract.changes import SnapshotView
from branchyard.contract.origin import Origin
from branchyard.errors import TooLarge
from branchyard.runner.git.objects import Content, Objects
from branchyard.snapshots.manifest import ListedFile, digests_of
from branchyard.worktree.disk_files import DiskFiles, LeftOut
from branchyard.worktree.git_state import GitStateFiles
from branchyard.worktree.reading import project_label
from branchyard.worktree.rounds import SelectedResult, download_snapshot, scratch_objects
from branchyard.worktree.stat_cache import StatCache
from branchyard.worktree.tracked import Tracked
from branchyard.worktree.uploading import Tell, find, upload


@dataclass(frozen=True)
class Sent:
    view: SnapshotView
    origin: Origin
    left_out: LeftOut


def origin_of(root: Path, git: str | None = None) -> Origin:
    return Origin(project=project_label(root), git=git)


class TreeReading:
    """Reads a working tree from the moment that it is made, so that a command can get its seat ready meanwhile."""

    def __init__(self, root: Path, named: list[Path], history: int) -> None:
        self._root, self._named, self._history = root, named, history
        self._tracked, self._disk = Tracked(), DiskFiles()
        self._listed: Future[dict[bytes, ListedFile]] = Future()
        self._git_state: Future[GitStateFiles] = Future()
        # A daemon, so that a command that fails or is interrupted does not wait for it.
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, client: Client, tell: Tell = None) -> Sent:
        view = upload(client, self._listed.result(), self._disk.read, tell)
        try:
            state = self._git_state.result()
            git = upload(client, state.list_files(), state.read, tell).snapshot if state else None
        except TooLarge as error:
            raise TooLarge(f"history: the files of {self._history:,} commits are too much ({error.message})") from None
        self._disk.note_untracked(self._tracked.untracked())
        return Sent(view, origin_of(self._root, git), self._disk.left_out)

    def _read(self) -> None:
        try:
            with ThreadPoolExecutor() as background:
                self._tracked.add_repository(self._root, background)
                self._disk.add_tracked(self._root, self._tracked)
                self._disk.add_named(self._named, self._root)
                self._listed.set_result(self._disk.list_files(StatCache(self._root)))
                self._git_state.set_result(GitStateFiles(self._root, self._tracked, self._disk, self._history))
        except Exception as error:  # `send` raises it.
            (self._git_state if self._listed.done() else self._listed).set_exception(error)


def send_round(client: Client, owner: Client, earlier: SelectedResult, root: Path, named: list[Path]) -> Sent:
    """The earlier round's result, with the named files laid over it. `owner` is that round's seat."""
    disk, objects, asked = DiskFiles(), earlier.objects, earlier.task.asked
    disk.add_named(named, root)
    disk.list_files()

    def carry_over(snapshot: str, laid_over: DiskFiles) -> str:
        if not laid_over.listed and find(client, snapshot):
            return snapshot
        return _upload_tree(client, objects, download_snapshot(owner, objects, snapshot), laid_over).snapshot

    origin = asked.origin or origin_of(root)
    # The person's own files: those from before the first round, and any that they have named since.
    if first := origin.original or (None if asked.input_files else asked.snapshot):
        original = carry_over(first, disk)
    else:
        original = _upload_tree(client, objects, earlier.base, disk).snapshot
    git = carry_over(origin.git, DiskFiles()) if origin.git else None
    view = _upload_tree(client, objects, earlier.tree, disk)
    return Sent(view, Origin(project=origin.project, git=git, original=original), disk.left_out)


def copy_snapshot(client: Client, owners: list[Client], snapshot: str) -> None:
    """Gives `client`'s seat a snapshot that another of the person's seats has, if one has it."""
    if not find(client, snapshot) and (owner := next((each for each in owners if find(each, snapshot)), None)):
        with scratch_objects() as objects:
            _upload_tree(client, objects, download_snapshot(owner, objects, snapshot), DiskFiles())


def _upload_tree(client: Client, objects: Objects, tree: str, laid_over: DiskFiles) -> SnapshotView:
    kept = {path: version for path, version in objects.files(tree).items() if path not in laid_over.listed}

    def read(paths: list[bytes]) -> Iterator[tuple[bytes, Content]]:
        stored = [path for path in paths if path in kept]
        yield from zip(stored, objects.contents(kept[path] for path in stored), strict=True)
        yield from laid_over.read(path for path in paths if path not in kept)

    return upload(client, digests_of(read(list(kept))) | laid_over.listed, read)
