"""Carries out a plan in a folder: all of it, or none.

1. The steps are written to the tree's memory as a journal.
2. Each new file is written to a staging folder as `new-N`.
3. Each file in the tree is moved there as `old-N`, and its `new-N` takes its place.
4. The memory is saved with the result and without the journal.

An apply that fails before step 4 rolls back. If it is killed, the next apply finds the journal and rolls back for it.
"""

import os
import shutil
import signal
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

from branchyard.errors import Conflict
from branchyard.runner.git.objects import EXECUTABLE, FILE, LINK
from branchyard.runner.git.paths import folders_of
from branchyard.snapshots.manifest import shown
from branchyard.worktree.applying.files import Change, Changes, Clash, File, WorkingFiles, create_file, read_file
from branchyard.worktree.applying.memory import Memory

INTERRUPTIONS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
DELETED_AT_A_TIME = 1000


class Staging:
    """The staging folder. It is inside the tree, because files can be renamed only within one file system."""

    def __init__(self, memory: Memory) -> None:
        self.root = os.fsencode(memory.tree.root)
        self.folder = b"%s/.branchyard-apply-%s" % (self.root, memory.index.token.encode())
        # One empty file, whose name tells a later apply how far this one got.
        self.preparing_mark, self.swapping_mark = self.folder + b"/preparing", self.folder + b"/swapping"

    def create(self) -> None:
        if not os.path.isdir(self.folder):
            os.mkdir(self.folder, 0o700)
            with open(self.folder + b"/.gitignore", "wb") as rules:
                rules.write(b"*\n")

    def places(self, steps: Changes) -> list[tuple[bytes, Change, bytes, bytes]]:
        """Each step in the order of writing, with where its old and its new file are staged."""
        # Deletions first: they may clear the way for a file or a folder of the same name.
        ordered = sorted(steps, key=lambda path: steps[path].after is not None)
        return [
            (path, steps[path], b"%s/old-%d" % (self.folder, number), b"%s/new-%d" % (self.folder, number))
            for number, path in enumerate(ordered)
        ]

    def remove(self) -> None:
        if os.path.isdir(self.folder):
            shutil.rmtree(self.folder)


@contextmanager
def uninterrupted() -> Iterator[None]:
    allowed = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTIONS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, allowed)


@uninterrupted()
def write(memory: Memory, files: WorkingFiles, steps: Changes, remember: Callable[[str | None], None]) -> None:
    """`files` is the folder as the plan read it.

    `remember` updates the memory's index. It is given the name under which the steps are stored, if any.
    """
    if not steps:
        remember(None)
        memory.save()
        memory.drop_unused_files()
        return
    staging = Staging(memory)
    memory.index.journal = journal = memory.store(steps)
    memory.save()
    untouched = memory.index.model_copy(update={"journal": None}, deep=True)
    swapper, path = _Swapper(files), next(iter(steps))
    try:
        staging.create()
        create_file(staging.preparing_mark, File(FILE, b""))
        places = staging.places(steps)
        for path, step, _, new in places:
            _prepare(memory, files, path, step, new)
        os.rename(staging.preparing_mark, staging.swapping_mark)
        for path, step, old, new in places:
            swapper.swap(path, step, old, new)
        swapper.remove_emptied_folders([path for path, step in steps.items() if not step.after])
        path = os.fsencode(memory.tree.memory_folder)
        remember(journal)
        memory.index.journal = None
        memory.save()
    except (OSError, Clash) as error:
        # Should this fail too, the journal stays, and the next apply takes over.
        swapper.undo()
        staging.remove()
        memory.index = untouched
        memory.save()
        cause = error.strerror if isinstance(error, OSError) else error
        message = f"nothing was changed, because {shown(path)} cannot be written: {cause}"
        raise Conflict(message, reason="write_failed") from None
    _delete([old for _, step, old, _ in places if step.before])
    staging.remove()
    memory.drop_unused_files()


def _delete(places: list[bytes]) -> None:
    """Much faster than rmtree. Neighbours on the disk go together, and several threads share the wait for it."""
    batches = (places[first : first + DELETED_AT_A_TIME] for first in range(0, len(places), DELETED_AT_A_TIME))
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda batch: list(map(os.unlink, batch)), batches))


def _prepare(memory: Memory, files: WorkingFiles, path: bytes, step: Change, new: bytes) -> None:
    before, after = step
    old = files.statuses[path] if before and before.mode != LINK else None
    if after:
        create_like(new, after, old)
        if not old and after.mode != LINK and (permissions := memory.index.private.pop(path.hex(), None)):
            os.chmod(new, _with_mode(permissions, after))
    if old and (not after or after.mode == LINK) and not old.st_mode & stat.S_IROTH:
        memory.index.private[path.hex()] = old.st_mode & 0o777


def create_like(place: bytes, file: File, old: os.stat_result | None) -> None:
    """Creates the file with the owner and the permissions of the one that it replaces."""
    create_file(place, file)
    if not old or file.mode == LINK:
        return
    new = os.lstat(place)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        with suppress(PermissionError):
            os.chown(place, old.st_uid, old.st_gid)
    if (permissions := _with_mode(old.st_mode & 0o777, file)) != new.st_mode & 0o777:
        os.chmod(place, permissions)


def _with_mode(permissions: int, file: File) -> int:
    if bool(permissions & stat.S_IXUSR) == (file.mode == EXECUTABLE):
        return permissions
    # Whoever may read an executable may run it.
    return permissions | (permissions & 0o444) >> 2 if file.mode == EXECUTABLE else permissions & ~0o111


class _Swapper:
    def __init__(self, files: WorkingFiles) -> None:
        self._files, self._root = files, files.root
        self._real_folders = {b""}
        self._undo: list[Callable[[], None]] = []

    def swap(self, path: bytes, step: Change, old: bytes, new: bytes) -> None:
        self._make_folder(path.rpartition(b"/")[0])
        target = self._root + b"/" + path
        if step.before:
            # It is compared after the move, so that a save from an editor cannot slip in between.
            self._move(target, old)
            if not self._files.is_unchanged(path, old):
                raise Clash("it changed just now")
        elif os.path.lexists(target):
            # Only the folders that this apply has emptied may stand here.
            if read_file(target, os.lstat(target)) or any(names for _, _, names in os.walk(target)):
                raise Clash("it changed just now")
            self._move(target, old)
        if step.after:
            self._move(new, target)

    def remove_emptied_folders(self, deleted: list[bytes]) -> None:
        self._undo += [partial(os.mkdir, *removed) for removed in remove_emptied_folders(self._root, deleted)]

    def undo(self) -> None:
        for action in reversed(self._undo):
            action()

    def _move(self, source: bytes, destination: bytes) -> None:
        os.rename(source, destination)
        self._undo.append(partial(os.rename, destination, source))

    def _make_folder(self, folder: bytes) -> None:
        if folder in self._real_folders:
            return
        self._make_folder(folder.rpartition(b"/")[0])
        if os.path.islink(place := self._root + b"/" + folder):
            raise Clash(f"{shown(folder)} is a link")
        if not os.path.isdir(place):
            os.mkdir(place)
            self._undo.append(partial(os.rmdir, place))
        self._real_folders.add(folder)


def remove_emptied_folders(root: bytes, deleted: list[bytes]) -> list[tuple[bytes, int]]:
    """Removes the folders that the deletions left empty, and gives each one's path and permissions."""
    folders, removed = {folder for path in deleted for folder in folders_of(path)}, []
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            place = root + b"/" + folder
            if place != os.getcwdb() and os.path.realpath(place) == place:
                permissions = stat.S_IMODE(os.stat(place).st_mode)
                os.rmdir(place)
                removed.append((place, permissions))
    return removed
