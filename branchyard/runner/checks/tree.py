"""Makes the workspace what a check run sees: a result, with the tests that this kind of run calls for."""

from __future__ import annotations

from collections.abc import Callable

from ..git.objects import FILE, Content, Objects, Version, content_of
from ..git.patterns import matching
from ..messages import CheckPlan
from ..protocol import SCRATCH, WORKSPACE
from .usual_tests import BENCHMARK_FILES, SHARED_SETTINGS, TEST_FILES, TEST_SETTINGS, with_test_settings_of


class CheckTree:
    def __init__(self, objects: Objects, base: str, plan: CheckPlan, fetch: Callable[[str], bytes]) -> None:
        """The workspace must hold `base`. `fetch` gives one of the plan's patches, each of which applies to that."""
        self._objects, self._base, self._plan, self._fetch = objects, base, plan, fetch
        # The test files and settings that were restored, apart from those that the caller protected. If there are any,
        # the result also gets a run with its own tests.
        self.restored: list[bytes] = []
        # The sibling's test files that were laid over the result.
        self.sibling_tests: list[bytes] = []
        self._changed: list[bytes] | None = []
        if not (plan["patches"] or plan["artifacts"]):
            return
        if "result" in plan["patches"] and (patch := fetch("result")):
            objects.apply(WORKSPACE, base, patch)
        if plan["artifacts"]:
            self._edit(lambda tree: objects.with_texts(tree, plan["artifacts"]))
        # In a later round, compare with the files from before the first round: those hold the person's own tests.
        changed = objects.staged(WORKSPACE, self._patched("original"))
        self._changed = None if "original" in plan["patches"] else list(changed)
        self._set(self._tests_put_back(changed))
        if "sibling" in plan["patches"]:
            theirs = objects.differences(base, self._patched("sibling"))
            [tests] = matching(SCRATCH, theirs, TEST_FILES + plan["protect"])
            self.sibling_tests = sorted(path for path in tests if theirs[path][1])
            self._set({path: theirs[path][1] for path in self.sibling_tests})

    def changed_paths(self) -> list[bytes]:
        """The paths in which the workspace differs from `base`."""
        return list(self._objects.staged(WORKSPACE, self._base)) if self._changed is None else self._changed

    def _patched(self, name: str) -> str:
        return self._objects.result(self._base, self._fetch(name), []) if name in self._plan["patches"] else self._base

    def _tests_put_back(
        self, changed: dict[bytes, tuple[Version | None, Version | None]]
    ) -> dict[bytes, Content | Version | None]:
        kind, protect = self._plan["kind"], self._plan["protect"]
        usual = [*TEST_FILES, *TEST_SETTINGS, *(BENCHMARK_FILES if kind.endswith("score") else [])]
        lists = ([], []) if kind == "own_tests" else (usual + protect, SHARED_SETTINGS + protect)
        protected, tests, settings = matching(SCRATCH, changed, protect, *lists)
        edits: dict[bytes, Content | Version | None] = {path: changed[path][0] for path in protected | tests}
        for path in settings - edits.keys():
            edits.update(_test_settings_undone(self._objects, path, *changed[path]))
        self.restored = sorted(edits.keys() - protected)
        return edits

    def _set(self, edits: dict[bytes, Content | Version | None]) -> None:
        # Deletions go first: one of them may be a file that stands where a restored file's folder was.
        if ordered := sorted(edits.items(), key=lambda edit: edit[1] is not None):
            self._edit(lambda tree: self._objects.build(tree, ordered))

    def _edit(self, edited: Callable[[str], str]) -> None:
        tree = self._objects.run("write-tree", work_tree=WORKSPACE).decode().strip()
        if (wanted := edited(tree)) != tree:
            self._objects.switch(WORKSPACE, tree, wanted)
            self._changed = None


def _test_settings_undone(
    objects: Objects, path: bytes, before: Version | None, after: Version | None
) -> dict[bytes, Content | Version | None]:
    original, changed = (
        b"".join(b"".join(content.blocks) for content in objects.contents([version] if version else []))
        for version in (before, after)
    )
    wanted = with_test_settings_of(original, changed, path.rpartition(b"/")[2])
    if wanted == changed:
        return {}
    return {path: before if wanted == original else content_of(wanted, FILE)}
