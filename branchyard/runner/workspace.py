"""Lays out what a task starts from."""

from __future__ import annotations

import os
import time

from .failure import Failure
from .network.api_client import ApiClient
from .protocol import HANDOFF_FILE, HOME, PROMPT_FILE, TYPE_CHECKING, WORKSPACE

if TYPE_CHECKING:
    from .git.early_copy import EarlyCopy
    from .git.repository import Repository
    from .messages import Assignment


def prepare() -> None:
    os.umask(0o022)
    os.makedirs(HOME, exist_ok=True)
    os.makedirs(os.path.dirname(PROMPT_FILE), exist_ok=True)
    os.chdir(WORKSPACE)
    # In a Pod the folder itself is root's, and git would refuse a repository there.
    write(f"{HOME}/.gitconfig", f"[safe]\n\tdirectory = {WORKSPACE}\n")


def _mounted_paths(folder: str = WORKSPACE) -> list[str]:
    """The seat's folders that the runtime has mounted in the workspace. Call it while nothing else is there."""
    paths = []
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False) and not os.path.ismount(entry.path):
            paths += _mounted_paths(entry.path)
        else:
            paths.append(os.path.relpath(entry.path, WORKSPACE))
    return paths


class Workspace:
    def __init__(self, api: ApiClient) -> None:
        self._api = api
        self.mounted = _mounted_paths()
        self._ahead: EarlyCopy | None = None
        self.seconds_copying_ahead = 0.0

    def copy_ahead(self, snapshot: str) -> None:
        """Checks out the snapshot that the task is likely to have, so that `lay_out` writes only what differs."""
        from .git.early_copy import EarlyCopy

        if not self.mounted:
            started = time.monotonic()
            self._ahead = EarlyCopy.make(self._api.for_another_thread(), snapshot)
            self.seconds_copying_ahead = time.monotonic() - started if self._ahead else 0

    def lay_out(self, assignment: Assignment) -> Repository | None:
        write(HANDOFF_FILE, assignment["handoff"])
        write(PROMPT_FILE, assignment["prompt"])
        tree_at_hand = self._ahead.adapt_to(assignment["snapshot"]) if self._ahead else None
        if assignment["snapshot"]:
            # Imported late: it would make every sandbox start a third slower, and most never need it.
            from .git.repository import Repository

            repository = Repository(self._api, assignment, self.mounted)
            repository.check_out(tree_at_hand)
            return repository
        results = assignment["check"]["artifacts"] if assignment["check"] else []
        for file in assignment["input_files"] + results:
            write(f"{WORKSPACE}/{file['path']}", file["content"])
        return None


def enter(folder: str) -> str:
    """Changes to `folder`, and gives its path.

    The folder is created if it is missing: it may hold no tracked file, or a result may have deleted it.
    """
    path = os.path.normpath(f"{WORKSPACE}/{folder}")
    try:
        os.makedirs(path, exist_ok=True)
        os.chdir(path)
    except OSError as error:
        raise Failure("bad_workspace", f"Cannot start in the folder {folder!r}: {error.strerror}.") from None
    return path


def write(path: str, content: str) -> None:
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content.encode())
    except OSError as error:
        raise Failure("bad_workspace", f"Cannot write {path}: {error.strerror}.") from None
