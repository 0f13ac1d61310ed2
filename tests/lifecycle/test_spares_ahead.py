"""A spare prepares for its seat's last snapshot. Its task gets its own files all the same, and nothing else."""

import time

import pytest

from tests.support.snapshots import Link, statuses, upload

EXPECTED = {"same": b"same\n", "edited": b"made-up-word\n", "gone/file": b"made-up-word\n", "was-file": b"file\n"}
OTHER = {"same": b"same\n", "edited": b"another-text\n", "was-file/now": b"folder\n", "link": Link("same")}
LOOK = "grep -rs '' * | sort; git status --short; git cat-file --batch-all-objects --batch | grep -ac made-up-word"
# Long enough for an idle spare to prepare.
PREPARING_SECONDS = 2


def seat_that_expects(stack, files):
    seat = stack.new_seat(spares=1)
    seat.await_task(seat.run_task("true", snapshot=upload(seat, files))["id"], "cleaned_at")
    # The first spare may have registered before the seat had any task.
    seat.await_task(seat.run_task("true", snapshot=upload(seat, files))["id"], "cleaned_at")
    stack.wait_for_spares(seat, 1)
    time.sleep(PREPARING_SECONDS)
    return seat


@pytest.mark.parametrize(
    ("files", "seen"),
    [
        (EXPECTED, ["edited:made-up-word", "gone/file:made-up-word", "same:same", "was-file:file", "1"]),
        (OTHER, ["edited:another-text", "link:same", "same:same", "was-file/now:folder", "0"]),
    ],
    ids=["the same", "another"],
)
def test_a_task_with_a_snapshot_sees_only_that_one(stack, files, seen):
    seat = seat_that_expects(stack, EXPECTED)
    task = seat.run_task(f"{LOOK}; echo new > same", snapshot=upload(seat, files))
    assert task["result"]["output"].split() == seen, task["result"]
    assert statuses(seat, task["id"]) == {"same": "edited"}


def test_a_task_without_a_snapshot_sees_only_its_input_files(stack):
    seat = seat_that_expects(stack, EXPECTED)
    task = seat.run_task("ls -A", input_files=[{"path": "given", "content": ""}])
    assert task["result"]["output"] == "given\n"
