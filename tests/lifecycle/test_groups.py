"""A group from start to selection. Everything in this folder runs on both runtimes."""

import hashlib

import rfc8785

from tests.support.seat import FOREVER, choice, group_request, states, task_ids
from tests.support.stack import eventually


def sha256(value):
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def test_alternatives_run_apart_and_one_is_selected(stack, seat):
    files = [{"path": "z.txt", "content": "3\n1\n2\n"}, {"path": "a/b.txt", "content": "\ufeffé\r\n"}]
    started = seat.start(
        "sort -n z.txt > out; cat $BRANCHYARD_HANDOFF",
        "sort -rn z.txt > out; find . -type f | sort",
        "echo partial; echo broken >&2; exit 3",
        input_files=files,
        artifact_paths=["out", "a/b.txt"],
    )
    assert (started["revision"], started["selection"], started["input_file_count"]) == (1, None, 2)
    assert started["parent_execution_id"] == seat.execution
    assert started["snapshot_sha256"] == sha256({"handoff": "the handoff", "files": files[::-1]})

    group = seat.wait(started, "cleaned")
    assert [each["name"] for each in group["alternatives"]] == ["a", "b", "c"]
    assert states(group) == ["completed", "completed", "failed"]
    first, second, third = (seat.task_run(task_id)["result"] for task_id in task_ids(group))
    assert first["output"] == "the handoff"
    assert first["artifacts"] == [{"path": "out", "content": "1\n2\n3\n"}, files[1]]
    assert second["output"] == "./a/b.txt\n./out\n./z.txt\n"
    assert second["artifacts"][0]["content"] == "3\n2\n1\n"
    assert third["output"] == "partial\n"
    assert "broken" in third["error"]
    assert [each["result_sha256"] for each in group["alternatives"]] == [
        sha256(each) for each in (first, second, third)
    ]
    assert (group["alternatives"][0]["artifact_count"], group["alternatives"][0]["artifact_bytes"]) == (2, 13)

    selected = seat.call("branches.select", choice(group, 1))
    assert (selected["revision"], selected["selection"]["task_run_id"]) == (2, task_ids(group)[1])
    assert sorted((event["task_run_id"], event["state"]) for event in seat.events()) == sorted(
        zip(task_ids(group), states(group), strict=True)
    )
    assert stack.sql("SELECT * FROM sandboxes WHERE seat_id = %s", seat.id) == []


def test_a_retry_starts_nothing(stack, seat):
    request = group_request("od -An -N16 -tx1 /dev/urandom", "true")
    first = seat.wait(seat.call("branches.start", request), "cleaned")
    assert seat.call("branches.start", request) == first
    assert len(seat.get("/v1/task-runs").json()["task_runs"]) == len(seat.events()) == 2


def test_spares_take_the_work_and_are_replaced(stack):
    seat = stack.new_seat(spares=2)
    stack.wait_for_spares(seat, 2)
    spares = {row["id"] for row in stack.ready_spares(seat)}
    group = seat.start(FOREVER, FOREVER, FOREVER)
    seat.await_running(group)
    working = {row["id"] for row in stack.sql("SELECT id FROM sandboxes WHERE role = 'work' AND seat_id = %s", seat.id)}
    assert len(working) == 3
    assert spares < working
    stack.wait_for_spares(seat, 2)
    assert not working & {row["id"] for row in stack.ready_spares(seat)}


def test_changed_sandbox_settings_cancel_tasks_and_drop_spares(stack):
    seat = stack.new_seat(spares=1)
    group = seat.start(FOREVER, FOREVER)
    seat.await_running(group)
    stack.wait_for_spares(seat, 1)
    (old,) = stack.ready_spares(seat)

    stack.admin("PUT", seat.admin_path, {"harness": "shell", "spares": 1, "max_workers": 8}).raise_for_status()
    assert states(seat.compare(group)) == ["running", "running"]
    assert stack.ready_spares(seat) == [old]

    changed = {"harness": "shell", "spares": 1, "environment": {"FLAVOUR": "new"}}
    stack.admin("PUT", seat.admin_path, changed).raise_for_status()
    assert states(seat.compare(group)) == ["cancelled", "cancelled"]
    assert seat.run_task("printf $FLAVOUR")["result"]["output"] == "new"
    eventually(lambda: not stack.sql("SELECT FROM sandboxes WHERE id = %s", old["id"]))


def test_the_log_can_be_read_while_the_task_runs(seat):
    group = seat.start(f"echo one; sleep 0.1; echo two >&2; {FOREVER}", "true")
    eventually(lambda: seat.log(task_ids(group)[0]) == "one\ntwo\n")
    live = seat.compare(group)["alternatives"][0]
    assert (live["state"], live["last_log_line"]) == ("running", "two")


def test_the_command_harness_runs_any_program(stack):
    seat = stack.new_seat(harness="command", command=["sh", "-c", 'tr a-z A-Z < "$BRANCHYARD_PROMPT"'])
    assert seat.run_task("shout")["result"]["output"] == "SHOUT"


def test_checks_judge_each_completed_result_in_a_fresh_sandbox(seat):
    checks = ["grep right answer", "test ! -e leftover"]
    group = seat.run(
        "echo right > answer; touch leftover",
        "echo wrong > answer",
        "exit 1",
        artifact_paths=["answer"],
        checks=checks,
        until="cleaned",
    )
    assert states(group) == ["completed", "completed", "failed"]
    assert [
        [(v["command"], v["passed"], v["exit_code"]) for v in each["checks"]] for each in group["alternatives"]
    ] == [
        [(checks[0], True, 0), (checks[1], True, 0)],
        [(checks[0], False, 1), (checks[1], True, 0)],
        [],
    ]
    report = seat.call("tasks.get", {"id": task_ids(group)[0], "part": "checks"})["content"]
    assert report.startswith("$ grep right answer\nright\n")
