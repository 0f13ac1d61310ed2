"""A workspace that starts from a snapshot, and gives back its changes."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator

from ..checks.tree import CheckTree
from ..failure import Failure
from ..messages import Assignment
from ..network.api_client import ApiClient, Refused
from ..protocol import SCRATCH, SHARED_CHECKOUT, WORKSPACE
from .changes import WorkspaceChanges
from .history import commit_with_history
from .ignoring import exclude_file
from .objects import GitError, Objects
from .packs import PacksAtHand, unpack
from .paths import is_within
from .scanning import Scanner

# How many left-out paths the report and the log name. The API shortens the report's list further.
REPORTED_PATHS, LOGGED_PATHS = 50, 1000


class Repository:
    def __init__(self, api: ApiClient, assignment: Assignment, mounted: list[str]) -> None:
        """`mounted` are the places in the workspace that come from the seat's folders."""
        self._api = api
        self._assignment = assignment
        self._mounted = list(map(os.fsencode, mounted))
        self._artifacts = [os.fsencode(path) for path in assignment["artifact_paths"]]
        self._personal_rules: dict[str, str] = {}
        self._given = {*self._artifacts, *(file["path"].encode() for file in assignment["input_files"])}
        self._last_scan: int | None = None
        self.checked: CheckTree | None = None
        self._overlay = bool(assignment["overlay"])

    def check_out(self, tree_at_hand: str | None) -> None:
        """`tree_at_hand` is the snapshot's tree, if the workspace's repository holds its objects already."""
        with _failing_as("bad_workspace", "The snapshot cannot be laid out"):
            objects = Objects(f"{WORKSPACE}/.git")
            if overlay := self._assignment["overlay"]:
                self._packs = PacksAtHand(f"{SHARED_CHECKOUT}/.git", overlay, writable=False)
            else:
                downloaded = tree_at_hand or self._download(self._api, objects, "snapshot")
                # A check hands in no changes, and so never uses its packs again.
                self._packs = PacksAtHand(objects.folder, downloaded, writable=not self._assignment["check"])
            tree = objects.with_texts(self._packs.tree, self._assignment["input_files"])
            self._commit(objects, tree)
            excluded = [self._personal_rules.get("", ""), *(f"/{os.fsdecode(path)}" for path in self._mounted)]
            objects.write("info/exclude", exclude_file("\n".join(excluded)))
            if not overlay:
                objects.check_out(WORKSPACE, tree)
            elif tree != overlay:
                objects.switch(WORKSPACE, overlay, tree)
            if plan := self._assignment["check"]:
                self.checked = CheckTree(objects, tree, plan, self._patch)
            elif self._mounted:
                self._given.update(self._files_in_mounts(objects, tree))

    def changed_for_check(self) -> list[bytes]:
        """The paths in which the tree that is being checked differs from the snapshot."""
        with _failing_as("bad_workspace", "The result cannot be laid out"):
            return self.checked.changed_paths() if self.checked else []

    def leave_out(self, places: list[str]) -> None:
        """Excludes what setup created from the changes, as the seat's mounted folders are excluded."""
        self._mounted += map(os.fsencode, places)
        with open(f"{WORKSPACE}/.git/info/exclude", "ab") as rules:
            rules.writelines(os.fsencode(f"/{place}\n") for place in places)

    def current_patch(self) -> bytes | None:
        """The changes so far, or None if no file was touched since the last call. Safe beside a running harness."""
        with _failing_as("changes_unreadable", "The changes cannot be read"):
            scanner = self._scanner(final=False)
            if (fingerprint := scanner.scan().fingerprint()) == self._last_scan:
                return None
            with self._changes(self._api.for_another_thread(), scanner) as changes:
                patch = changes.patch()
            self._last_scan = fingerprint
            return patch

    def send_changes(self, note: Callable[[str], None]) -> dict[str, object]:
        """Call it only when no other process is left."""
        with _failing_as("changes_unreadable", "The changes cannot be read"):
            space = shutil.disk_usage(SCRATCH)
            if space.free < space.total / 2:
                shutil.rmtree(SCRATCH, ignore_errors=True)
            with self._changes(self._api, self._scanner(final=True)) as changes:
                patch, left_out = changes.patch(), changes.left_out()
            if left_out:
                listed = ", ".join(map(repr, left_out[:LOGGED_PATHS]))
                note(f"Left out of the changes, as ignored or as neither files nor links: {listed}")
            summary: dict[str, object] = json.loads(self._api.call("POST", "patch", patch, b"".join))
            first = [path if len(path) <= 90 else f"...{path[-87:]}" for path in left_out[:REPORTED_PATHS]]
            return {**summary, "left_out": first, "left_out_count": len(left_out)}

    @contextlib.contextmanager
    def _changes(self, api: ApiClient, scanner: Scanner) -> Iterator[WorkspaceChanges]:
        with tempfile.TemporaryDirectory(prefix="objects-", dir=SCRATCH) as folder:
            objects = Objects(folder)
            if not self._packs.add_if_intact(objects):
                self._download(api, objects, "snapshot")
            base = objects.with_texts(self._packs.tree, self._assignment["input_files"])
            yield WorkspaceChanges(objects, base, scanner, self._artifacts, self._personal_rules)

    def _scanner(self, *, final: bool) -> Scanner:
        return Scanner(self._mounted, self._given, overlay=self._overlay, final=final)

    def _files_in_mounts(self, objects: Objects, tree: str) -> list[bytes]:
        def overlaps(path: bytes) -> bool:
            return any(is_within(path, place) or is_within(place, path) for place in self._mounted)

        return list(filter(overlaps, objects.files_within(tree, overlaps)))

    def _commit(self, objects: Objects, tree: str) -> None:
        if not self._assignment["history"]:
            if not self._overlay or tree != self._packs.tree:
                objects.commit(tree)
            return
        if isinstance(history := json.loads(self._assignment["history"]), str):
            raise Failure("bad_workspace", history)
        if history["has_files"]:
            self._download(self._api, objects, "git-state")
        self._personal_rules = history["ignore"]
        commit_with_history(objects, tree, history)

    def _patch(self, name: str) -> bytes:
        if name == "result" and (plan := self._assignment["check"]) and plan["result_patch"]:
            return plan["result_patch"].encode("latin-1")
        return self._api.call("GET", f"patch/{name}", b"", b"".join)

    def _download(self, api: ApiClient, objects: Objects, name: str) -> str:
        return api.call("GET", name, b"", lambda blocks: unpack(objects, blocks))


@contextlib.contextmanager
def _failing_as(reason: str, what: str) -> Iterator[None]:
    try:
        yield
    except (GitError, OSError, Refused) as error:
        hint = " Raise the seat's resources.disk_mib." if "space left" in str(error) or "to write" in str(error) else ""
        raise Failure(reason, f"{what}: {error}.{hint}") from None
