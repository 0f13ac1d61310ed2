"""Laying a result over a checkout gives what git's own checkout of that result gives."""

import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from branchyard.runner.git.objects import EMPTY_TREE, EXECUTABLE, FILE, LINK, Objects, content_of

# So few names that a file, a link and a folder often take each other's place.
paths = st.lists(st.sampled_from([b"a", b"-b", b"\xff *"]), min_size=1, max_size=3).map(b"/".join)
contents = st.builds(content_of, st.sampled_from([b"a", b"..", b"-b/a"]), st.sampled_from([FILE, EXECUTABLE, LINK]))
trees = st.lists(st.tuples(paths, contents), max_size=6)


def checked_out(folder, files):
    objects = Objects(f"{folder}/.git")
    tree = objects.build(EMPTY_TREE, files)
    objects.run("read-tree", "--reset", "-u", tree, work_tree=folder)
    return objects, tree


def state_of(objects, folder):
    found = [path for path in Path(folder).rglob("*") if ".git" not in path.parts]
    files = {
        path.relative_to(folder): os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in found
    }
    modes = {path.relative_to(folder): path.lstat().st_mode for path in found}
    asked = (("ls-files", "--stage"), ("diff-files", "--name-only"))
    return files, modes, [objects.run(*words, work_tree=folder) for words in asked]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(trees, trees)
def test_switching_gives_the_files_and_the_index_of_a_fresh_checkout(old_files, new_files):
    with tempfile.TemporaryDirectory() as switched, tempfile.TemporaryDirectory() as fresh:
        objects, old = checked_out(switched, old_files)
        objects.switch(switched, old, objects.build(EMPTY_TREE, new_files))
        assert state_of(objects, switched) == state_of(checked_out(fresh, new_files)[0], fresh)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(trees, trees)
def test_so_does_applying_the_patch(old_files, new_files):
    with tempfile.TemporaryDirectory() as patched, tempfile.TemporaryDirectory() as fresh:
        objects, old = checked_out(patched, old_files)
        new = objects.build(EMPTY_TREE, new_files)
        if patch := b"".join(objects.patch(old, new)):
            objects.apply(patched, old, patch)
        assert objects.staged(patched, old) == objects.differences(old, new)
        assert state_of(objects, patched) == state_of(checked_out(fresh, new_files)[0], fresh)
