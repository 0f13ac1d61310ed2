"""Every way in which a live task is ended from outside."""

from tests.support.seat import FOREVER, group_request, states, task_ids, task_request


def test_cancel_ends_the_task_at_once_and_frees_its_slot_later(stack):
    seat = stack.new_seat(max_workers=2)
    group = seat.start(FOREVER, FOREVER)
    seat.await_running(group)
    first, second = task_ids(group)
    assert seat.call("tasks.cancel", {"id": first}) == {"id": first, "status": "cancel_requested"}
    assert states(seat.compare(group)) == ["cancelled", "running"]
    seat.await_task(first, "cleaned_at")
    assert seat.refusal("branches.start", group_request())["details"]["reason"] == "slots_full"
    assert seat.post(f"/v1/task-runs/{second}/cancel").json()["status"] == "cancel_requested"
    seat.wait(group, "cleaned")
    assert states(seat.run()) == ["completed", "completed"]


def test_cancel_before_the_sandbox_exists(stack, seat):
    task_id = seat.call("tasks.start", task_request(FOREVER))["id"]
    seat.call("tasks.cancel", {"id": task_id})
    assert seat.await_task(task_id, "cleaned_at")["state"] == "cancelled"
    assert stack.sql("SELECT * FROM sandboxes WHERE seat_id = %s", seat.id) == []


def test_an_ended_task_keeps_its_result(seat):
    task = seat.run_task("echo kept")
    seat.call("tasks.cancel", {"id": task["id"]})
    after = seat.task_run(task["id"])
    assert (after["state"], after["result"]) == ("completed", task["result"])


def test_the_deadline_ends_a_task_that_ignores_signals(stack, seat):
    group = seat.start(f"trap '' TERM INT HUP; {FOREVER}", FOREVER, timeout_seconds=2)
    group = seat.wait(group, "cleaned")
    assert states(group) == ["timed_out", "timed_out"]
    assert all(each["finished_at"] == each["deadline"] for each in group["alternatives"])
    assert [event["state"] for event in seat.events()] == ["timed_out", "timed_out"]


def test_releasing_the_lease_cancels_its_tasks(seat):
    group = seat.start(FOREVER, FOREVER)
    seat.await_running(group)
    assert seat.post("/v1/lease/release").status_code == 204
    assert states(seat.compare(group)) == ["cancelled", "cancelled"]
    seat.wait(group, "cleaned")


def test_children_outlive_their_turn(seat):
    group = seat.start("sleep 0.5; echo late", "true")
    seat.post(f"/v1/executions/{seat.execution}/finish").raise_for_status()
    assert seat.wait(group)["alternatives"][0]["output_preview"] == "late\n"


def test_cancel_stops_checks_and_leaves_the_result(seat):
    task_id = seat.call("tasks.start", task_request("echo done", checks=[FOREVER, "true"]))["id"]
    result = seat.await_task(task_id)["result"]
    seat.call("tasks.cancel", {"id": task_id})
    task = seat.await_task(task_id, "cleaned_at")
    assert (task["state"], task["result"]) == ("completed", result)
    assert [(verdict["passed"], verdict["reason"]) for verdict in task["checks"]] == [(False, "cancelled")] * 2


def test_a_check_has_its_own_time_limit(seat):
    request = task_request("ignored", checks_only=True, checks=[FOREVER], check_timeout_seconds=1)
    task = seat.await_task(seat.call("tasks.start", request)["id"], "cleaned_at")
    assert task["state"] == "completed"
    assert [(verdict["passed"], verdict["reason"]) for verdict in task["checks"]] == [(False, "timed_out")]
