"""An ordinary user's overlays, in which only the runner's help lets a program rename a folder."""

import os
import shutil

import pytest

from tests.snapshots.test_shared_checkouts import FILES, FORGERIES, KIND
from tests.support.person import needs_root, new_person
from tests.support.project import Project

pytestmark = needs_root
USER = 60123

# Does random things to the current folder, and prints how each ended and a checksum of all that is there afterwards.
SHUFFLE = """
import ctypes, os, random, sys, zlib
chance, libc = random.Random(sys.argv[1]), ctypes.CDLL(None, use_errno=True)
def everything():
    return sorted(f"{top}/{name}" for top, *both in os.walk("tree") for names in both for name in names)
def call(name, *arguments):
    return getattr(libc, name)(*(x.encode() if isinstance(x, str) else x for x in arguments)) and ctypes.get_errno()
for step in range(25):
    one, other = chance.choices(everything(), k=2)
    new, top = chance.choice([other, f"{other}/{step}", f"{other}-{step}"]), os.open("tree", os.O_PATH)
    print(chance.choice([
        lambda: call("rename", one, new),
        lambda: call("rename", os.path.abspath(one) + "/", new),
        lambda: call("renameat", top, one[5:], top, new[5:]),
        lambda: call("renameat2", top, one[5:], top, other[5:], 2),
        lambda: call("renameat2", -100, f"{one}/../{os.path.basename(one)}", -100, new, 1),
        lambda: call("rename", None, new),
        lambda: call("chmod", one, 0o750),
    ])(), end=" ")
found = [(path, os.lstat(path).st_mode, os.path.isfile(path) and open(path).read()) for path in everything()]
print(len(found), zlib.crc32(repr(found).encode()))
"""
TREE = {f"tree/{a}/{b}/{c}": f"{a}{b}{c}".encode() for a in "abc" for b in "def" for c in ("g", "h/i")}


@pytest.fixture(scope="module")
def person():
    with new_person() as person:
        person.become(USER)
        yield person


def run(person, files, *words, untracked=None, repo="project", **prompts):
    shutil.rmtree(person.folder / "project", ignore_errors=True)
    project = Project(person.folder / "project", files)
    project.write(untracked or {})
    for path in [project.root, *project.root.rglob("*")]:
        os.lchown(path, USER, USER)
    return person.scripts(f"--repo={repo}", *words, **prompts)["alternatives"]


@pytest.mark.parametrize("case", FORGERIES)
def test_no_time_stamp_hides_a_change(person, case):
    script, expected = FORGERIES[case]
    forged, _ = run(person, FILES, forges=f"set -e; {KIND}; {script}", idles="true")
    assert (forged["state"], forged["output_preview"]) == ("completed", "overlayfs\n")
    assert forged["changes"]["files_changed"] == len(expected)


@pytest.mark.parametrize("seed", range(4))
def test_renames_do_what_they_do_in_a_plain_folder(person, seed):
    shuffle = f"python3 /workspace/shuffle.py {seed}"
    files = TREE | {"shuffle.py": SHUFFLE.encode()}
    overlay, plain = run(person, files, overlay=f"{KIND}; {shuffle}", plain=f"cp -a tree /tmp; cd /tmp; {shuffle}")
    assert (overlay["state"], plain["state"]) == ("completed", "completed")
    assert overlay["output_preview"] == "overlayfs\n" + plain["output_preview"]


def test_a_check_can_rename_folders_too_and_cannot_alter_the_checkout(person):
    check = f"{KIND}; ! touch /run/snapshot/x 2>/dev/null && git mv deep d && cat c/same d/er/file"
    moves, _ = run(person, FILES, f"--check={check}", moves="git mv a c", idles="true")
    assert moves["checks"][0]["output"] == "overlayfs\none\n12345\n"


def test_a_rename_that_cannot_be_helped_leaves_the_folder_as_it_was(person):
    script = "chmod a-w tree/a/e; git mv tree moved || echo refused; chmod u+w tree/a/e; git status --short"
    stuck, _ = run(person, TREE, stuck=script, idles="true")
    assert (stuck["output_preview"], stuck["changes"]["files_changed"]) == ("refused\n", 0)


def test_a_worker_that_is_killed_in_a_rename_loses_no_file(person):
    files = {f"many/{number % 50}/{number}": b"%d" % number for number in range(3000)}
    script = "mv many moved & until ls -A | grep -q '^[.][0-9a-f]*$'; do :; done; kill -9 $!"
    killed, _ = run(person, files, killed=script, idles="true")
    assert (killed["state"], killed["changes"]["files_changed"]) == ("completed", 0)


@pytest.mark.parametrize(
    ("repo", "option", "move", "kind"),
    [
        ("project", "--with=project/b/tools", "git mv a c", "tmpfs"),
        ("project", "--setup=mkdir -p b/node_modules/x", "git mv b c", "tmpfs"),
        ("project", "--setup=mkdir -p node_modules/x b/b.egg-info; touch b/b.egg-info/x", "git mv b c", "overlayfs"),
        (
            "project/deep",
            "--setup=mkdir -p node_modules/x",
            "git mv er c; mv node_modules/x node_modules/y",
            "overlayfs",
        ),
    ],
)
def test_a_worker_gets_a_copy_only_if_a_mount_would_keep_it_from_renaming_a_folder(person, repo, option, move, kind):
    script = f"set -e; {KIND}; {move}"
    moved, _ = run(person, FILES, option, untracked={"b/tools/tool": b""}, repo=repo, moves=script, idles="true")
    assert (moved["state"], moved["output_preview"], moved["changes"]["files_changed"]) == ("completed", f"{kind}\n", 1)
