"""Workspaces that are overlays on one cached checkout, and the cache itself."""

import hashlib
import os
import random
import shutil
import signal
import time
import zlib
from pathlib import Path

import pytest

from branchyard.runner.git.objects import EMPTY_TREE, FILE, LAYOUT, Version
from branchyard.store.checkouts.checkout import LEAST_PACK_BYTES, Checkout
from branchyard.store.checkouts.pack_files import PackWriter
from tests.support.person import needs_root
from tests.support.seat import task_ids, task_request
from tests.support.snapshots import Link, statuses, upload
from tests.support.stack import eventually

FILES = {"a/same": b"one\n", "b/same": b"two\n", "deep/er/file": b"12345\n", "link": Link("a"), "top": b"top\n"}
KIND = "stat -f -c %T /workspace"
MMAP = (
    "import mmap; file = open('deep/er/file', 'r+b'); memory = mmap.mmap(file.fileno(), 0);"
    " memory[0]; memory[0] = 57; memory.flush()"
)
FORGERIES = {
    "same size and times": (
        "cp -a deep /tmp; echo 54321 > deep/er/file; for p in deep/er/file deep/er deep; do touch -r /tmp/$p $p; done",
        {"deep/er/file": "edited"},
    ),
    "swapped folders": (
        "git mv a c; git mv b a; git mv c b; touch -r top a b",
        {"a/same": "edited", "b/same": "edited"},
    ),
    "a folder made again": ("rm -r deep; mkdir -p deep/er; touch -r top deep deep/er", {"deep/er/file": "deleted"}),
    "a folder moved and moved back": ("mv deep x; mv x deep; touch top", {}),
    "a mapped file": (f'python3 -c "{MMAP}"', {"deep/er/file": "edited"}),
    "a hard link": ("ln deep/er/file other; echo 54321 > other; rm other", {"deep/er/file": "edited"}),
    "a mode": ("chmod +x deep/er/file", {"deep/er/file": "edited"}),
    "a spoilt pack": (
        "chmod u+w .git/objects/pack/*; for p in .git/objects/pack/*; do echo x > $p; done; echo > top",
        {"top": "edited"},
    ),
}


def checkouts(stack, seat):
    return list(stack.settings["snapshot_cache_folder"].glob(f"*/{seat.id}/*"))


@pytest.mark.parametrize("workspace", ["overlay", "copy"])
@pytest.mark.parametrize("case", FORGERIES)
def test_no_time_stamp_hides_a_change(stack, tmp_path, workspace, case):
    # A seat's folder over a tracked one rules the overlay out.
    seat = stack.new_seat(folders=[{"path": str(tmp_path), "at": "tools"}] if workspace == "copy" else [])
    script, expected = FORGERIES[case]
    task = seat.run_task(f"set -e; {KIND}; {script}", snapshot=upload(seat, FILES | {"tools/tracked": b""}))
    assert task["state"] == "completed", task["result"]
    assert ("overlay" in task["result"]["output"]) is (workspace == "overlay")
    assert statuses(seat, task["id"]) == expected


def test_a_worker_neither_alters_the_checkout_nor_sees_a_siblings_writes(seat):
    snapshot = upload(seat, FILES)
    write = "echo mine | tee top new /run/snapshot/top /run/snapshot/new; chmod 0 /run/snapshot/a; rm -r deep .git"
    look = "cat top deep/er/file a/same; ls new; git status --short"
    group = seat.run(write, f"sleep 1; {look}", snapshot=snapshot)
    later = seat.run_task(look, snapshot=snapshot)
    assert group["alternatives"][1]["output_preview"] == later["result"]["output"] == "top\n12345\none\n"


@needs_root
def test_a_seats_folders_stay_in_place_and_the_disk_limit_holds(stack, tmp_path):
    (tmp_path / "tool").write_text("tool\n")
    tmp_path.chmod(0o755)
    seat = stack.new_seat(folders=[{"path": str(tmp_path), "at": "a/tools"}], resources={"disk_mib": 16})
    script = f"{KIND}; cat a/tools/tool a/same; touch a/tools/new; head -c 20M /dev/zero > big || echo full; rm big"
    task = seat.run_task(script, snapshot=upload(seat, FILES))
    assert task["result"]["output"].split() == ["overlayfs", "tool", "one", "full"]
    assert statuses(seat, task["id"]) == {}


def test_an_edit_takes_over_the_checkout_and_leaves_nothing_of_the_old_content(stack, seat):
    seat.run_task("true", snapshot=upload(seat, FILES | {"top": b"made-up-word", "gone/file": b"made-up-word too"}))
    (checkout,) = checkouts(stack, seat)
    script = "git fsck >&2; git cat-file --batch-all-objects --batch | strings; grep -r '' . /run/snapshot; ls"
    output = seat.run_task(script, snapshot=upload(seat, FILES))["result"]["output"]
    assert ("12345" in output, "made-up" in output, "gone" in output) == (True, False, False)
    assert checkouts(stack, seat) == [checkout]


@pytest.mark.parametrize("workspace", ["overlay", "copy"])
def test_an_edit_to_a_large_snapshot_rewrites_only_some_of_its_packs(stack, tmp_path, workspace):
    seat = stack.new_seat(folders=[{"path": str(tmp_path), "at": "tools"}] if workspace == "copy" else [])
    noise = random.Random(1)
    files = {f"{number % 5}/{number}": noise.randbytes(2**20) for number in range(30)} | {"tools/tracked": b""}
    count = "git fsck --no-dangling && git cat-file --batch-all-objects --batch-check | grep -c blob; echo > 0/0"
    packs = []
    for _ in range(4):
        files["3/13"] = noise.randbytes(2**20)
        task = seat.run_task(count, snapshot=upload(seat, files, "w"))
        assert (task["result"]["output"], statuses(seat, task["id"])) == ("31\n", {"0/0": "edited"})
        (checkout,) = checkouts(stack, seat)
        packs.append({path.name for path in checkout.glob("workspace/.git/objects/pack/*.pack")})
    assert len(packs[0] & packs[-1]) >= 2
    assert len(packs[-1]) <= len(packs[0]) + 1


def test_editing_the_same_file_again_rewrites_only_a_small_pack(stack, seat):
    noise = random.Random(2)
    files, packs = {f"{number % 5}/{number}": noise.randbytes(2**15) for number in range(100)}, []
    for number in range(3):
        task = seat.run_task("git fsck --no-dangling", snapshot=upload(seat, files | {"3/13": b"%d" % number}, "w"))
        assert task["state"] == "completed", task["result"]
        packs.append(set(checkouts(stack, seat)[0].glob("workspace/.git/objects/pack/*.pack")))
    assert 0 < sum(pack.stat().st_size for pack in packs[2] - packs[1]) <= LEAST_PACK_BYTES // 4


def test_an_edit_leaves_no_reverse_index_of_a_deleted_pack(tmp_path, monkeypatch):
    # This is the default from git 2.41 on.
    monkeypatch.setitem(LAYOUT, "config", LAYOUT["config"] + "[pack]\nwriteReverseIndex = true\n")
    checkout, tree = Checkout(tmp_path), EMPTY_TREE
    for content in (b"one", b"two", b"six"):
        version = Version(FILE, hashlib.sha1(b"blob 3\0" + content, usedforsecurity=False).hexdigest())
        writer = PackWriter(checkout.objects().pack_folder, 1)
        writer.add([(bytes.fromhex(version.id), len(content), 0, zlib.compress(content))])
        writer.end_pack()
        tree = checkout.add_tree(tree, [(b"file", version)])
        checkout.move_to(tree, with_files=True)
    assert (checkout.workspace / "file").read_bytes() == b"six"
    assert len({Path(name).stem for name in checkout.pack_files()}) == 1


@needs_root
def test_overlays_go_on_after_their_helper_was_killed(new_stack):
    stack = new_stack()
    seat = stack.new_seat()
    snapshot = upload(seat, FILES)
    assert seat.run_task(KIND, snapshot=snapshot)["result"]["output"] == "overlayfs\n"
    (helper,) = [
        pid for each in Path(f"/proc/{stack.api.pid}/task").glob("*/children") for pid in each.read_text().split()
    ]
    os.kill(int(helper), signal.SIGKILL)
    assert seat.run_task(KIND, snapshot=snapshot)["result"]["output"] == "overlayfs\n"


def test_a_checkout_does_not_change_under_a_running_task(seat):
    waiting = seat.start("echo ready; sleep 2; cat top", "true", snapshot=upload(seat, FILES))
    eventually(lambda: seat.log(task_ids(waiting)[0]))
    assert seat.run_task("cat top", snapshot=upload(seat, FILES | {"top": b"newer\n"}))["result"]["output"] == "newer\n"
    first = seat.wait(waiting)["alternatives"][0]
    assert (first["output_preview"], first["changes"]["files_changed"]) == ("ready\ntop\n", 0)


@pytest.mark.parametrize("part", ["..", "record.json", "workspace/.git/objects", "workspace/deep"])
def test_the_cache_survives_deletion(stack, seat, part):
    snapshot = upload(seat, FILES)
    seat.run_task("true", snapshot=snapshot, checks=["true"])
    (checkout,) = eventually(lambda: checkouts(stack, seat))
    seat.await_task(seat.get("/v1/task-runs").json()["task_runs"][0]["id"], "cleaned_at")
    os.utime(checkout / "record.json", (0, time.time() - 60))
    if (place := (checkout / part).resolve()).is_file():
        place.unlink()
    elif place.exists():
        shutil.rmtree(place)
    task = seat.run_task("cat deep/er/file; git status --short", snapshot=snapshot)
    assert (task["result"]["output"], task["changes"]["files_changed"]) == ("12345\n", 0)


@needs_root
def test_deleting_the_cache_under_a_task_never_looks_like_its_change(stack, seat):
    group = seat.start("echo ready; sleep 1.5; echo new > new", "true", snapshot=upload(seat, FILES))
    eventually(lambda: seat.log(task_ids(group)[0]))
    shutil.rmtree(checkouts(stack, seat)[0])
    task = seat.await_task(task_ids(group)[0])
    assert (task["reason"], task["changes"]) == ("changes_unreadable", None)


def test_the_cache_keeps_to_its_limit(new_stack):
    stack = new_stack(snapshot_cache_mib=3, workers=0)
    seat = stack.new_seat()
    snapshots = [upload(seat, {f"project-{number}": os.urandom(2**20)}) for number in range(5)]
    for snapshot in [*snapshots, snapshots[0]]:
        assert len(seat.get(f"/v1/snapshots/{snapshot}/pack").content) > 2**20
        assert 0 < len(checkouts(stack, seat)) <= 2


def test_tasks_that_start_at_once_each_get_their_own_snapshot(seat):
    snapshots = [upload(seat, FILES | {"top": b"%d" % number}) for number in range(4)]
    for _ in range(2):
        started = [seat.call("tasks.start", task_request("cat top; ls", snapshot=each))["id"] for each in snapshots]
        tasks = [seat.await_task(each, "cleaned_at") for each in started]
        assert [task["result"]["output"] for task in tasks] == [f"{n}a\nb\ndeep\nlink\ntop\n" for n in range(4)]
        assert [task["changes"]["files_changed"] for task in tasks] == [0] * 4


def test_a_check_gets_an_artifact_that_a_seats_folder_holds_too(stack, tmp_path):
    (tmp_path / "tool").write_text("old\n")
    tmp_path.chmod(0o755)
    seat = stack.new_seat(folders=[{"path": str(tmp_path), "at": "tools"}])
    asked = {"snapshot": upload(seat, FILES), "artifact_paths": ["tools/tool"], "checks": ["cat tools/tool"]}
    group = seat.run("echo new > tools/tool", "true", until="checked", **asked)
    assert [each["checks"][0]["output"] for each in group["alternatives"]] == ["new\n", "old\n"]
