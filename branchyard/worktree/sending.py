"""Takes a snapshot of a working tree or of an earlier round's result, and stores it on the server."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from branchyard.client.seat import Client
from branchyard.contract.changes import SnapshotView
from branchyard.contract.origin import Origin
from branchyard.errors import TooLarge
from branchyard.runner.git.objects import Content, Objects
from branchyard.snapshots.manifest import digests_of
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


def send_working_tree(client: Client, root: Path, named: list[Path], history: int, tell: Tell = None) -> Sent:
    tracked, disk = Tracked(), DiskFiles()
    with ThreadPoolExecutor() as background:
        tracked.add_repository(root, background)
        disk.add_tracked(root, tracked)
        disk.add_named(named, root)
        listed = disk.list_files(StatCache(root))
        # git does the rest of its work while the server is busy with the files.
        untracked = background.submit(tracked.untracked, root)
        git_state = background.submit(GitStateFiles, root, tracked, disk, history)
        view = upload(client, listed, disk.read, tell)
        try:
            state = git_state.result()
            git = upload(client, state.list_files(), state.read, tell).snapshot if state else None
        except TooLarge as error:
            raise TooLarge(f"history: the files of {history:,} commits are too much ({error.message})") from None
        disk.note_untracked(untracked.result())
    return Sent(view, origin_of(root, git), disk.left_out)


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
