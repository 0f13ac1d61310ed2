"""A spare's copy of the snapshot that its task is likely to have. If the guess is wrong, none of it is left."""

from __future__ import annotations

import os
import shutil
from typing import NamedTuple

from ..network.api_client import ApiClient, Refused
from ..protocol import WORKSPACE
from .objects import GitError, Objects
from .packs import unpack


class EarlyCopy(NamedTuple):
    snapshot: str
    tree: str

    @staticmethod
    def make(api: ApiClient, snapshot: str) -> EarlyCopy | None:
        try:
            objects = Objects(f"{WORKSPACE}/.git")
            tree = api.call("GET", f"snapshot/{snapshot}", b"", lambda blocks: unpack(objects, blocks))
            objects.check_out(WORKSPACE, tree)
        except (GitError, OSError, Refused):  # The task then downloads its snapshot, and reports any failure.
            _empty_workspace()
            return None
        return EarlyCopy(snapshot, tree)

    def adapt_to(self, snapshot: str | None) -> str | None:
        """Gives the tree if `snapshot` is this one. Otherwise only the files stay, for a checkout to replace."""
        if snapshot == self.snapshot:
            return self.tree
        if snapshot:
            shutil.rmtree(f"{WORKSPACE}/.git/objects")
        else:
            _empty_workspace()
        return None


def _empty_workspace() -> None:
    for entry in list(os.scandir(WORKSPACE)):
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry.path)
        else:
            os.unlink(entry.path)
