"""Replays, slots and the limit of a turn."""

from tests.support.seat import group_request, task_ids, task_request


def test_a_replay_meets_its_group_when_the_seat_is_full_and_the_turn_is_over(seat):
    request = group_request("a", "b", "c", "d")
    group = seat.call("branches.start", request)
    seat.post(f"/v1/executions/{seat.execution}/finish").raise_for_status()
    spelled_out = {"timeout_seconds": 600, "input_files": [], "artifact_paths": [], **dict(reversed(request.items()))}
    assert seat.call("branches.start", spelled_out | {"request_id": request["request_id"].upper()}) == group
    assert seat.get(f"/v1/branches/{group['id']}").json()["request"] == spelled_out


def test_a_replay_outlasts_a_lower_limit_on_the_seat(stack, seat):
    request = group_request(timeout_seconds=1000)
    group = seat.call("branches.start", request)
    stack.admin("PUT", seat.admin_path, {"harness": "shell", "spares": 0, "max_timeout_seconds": 5}).raise_for_status()
    assert seat.call("branches.start", request) == group


def test_a_request_id_is_used_once_per_seat(stack, seat):
    request = group_request()
    group = seat.call("branches.start", request)
    for tool, other in [
        ("branches.start", request | {"timeout_seconds": 599}),
        ("branches.start", request | {"alternatives": request["alternatives"][::-1]}),
        ("tasks.start", task_request(request_id=request["request_id"])),
    ]:
        assert seat.refusal(tool, other)["details"] == {"reason": "payload_changed"}
    assert stack.new_seat().call("branches.start", request)["id"] != group["id"]


def test_a_single_task_is_replayed_by_tool_and_by_route(seat):
    request = task_request()
    task = seat.post("/v1/task-runs", request).json()
    assert seat.call("tasks.start", request)["id"] == task["id"]
    assert (task["parent_seat_id"], task["parent_execution_id"], task["parent_generation"]) == (
        seat.id,
        seat.execution,
        1,
    )
    assert (task["request"]["prompt"], task["result"], task["cleaned_at"]) == ("true", None, None)
    assert seat.refusal("branches.compare", {"id": task["id"]})["error"] == "not_found"


def test_too_few_slots_leave_nothing_and_an_ended_task_holds_its_slot(seat):
    held = seat.start("a", "b", "c")
    request = group_request()
    assert seat.refusal("branches.start", request)["details"] == {"reason": "slots_full"}
    seat.call("tasks.cancel", {"id": task_ids(held)[0]})
    assert seat.refusal("branches.start", request)["details"] == {"reason": "slots_full"}
    seat.call("tasks.start", task_request(request_id=request["request_id"]))
    assert seat.refusal("tasks.start", task_request())["details"] == {"reason": "slots_full"}
    assert len(seat.get("/v1/task-runs").json()["task_runs"]) == 4


def test_one_execution_creates_sixteen_tasks(stack):
    seat = stack.new_seat(max_workers=100)
    for _ in range(5):
        seat.start("a", "b", "c")
    assert seat.refusal("branches.start", group_request())["details"] == {"reason": "execution_limit"}
    seat.call("tasks.start", task_request())
    assert seat.refusal("tasks.start", task_request())["details"] == {"reason": "execution_limit"}
    seat.new_turn()
    assert seat.start()["parent_execution_id"] == seat.execution


def test_lists_are_paged_newest_first_without_contents(stack):
    seat = stack.new_seat(max_workers=100)
    groups = [seat.start("secret prompt", "b") for _ in range(5)]

    def every(path, key):
        seen, query = [], {"limit": 2}
        while True:
            response = seat.get(path, **query)
            assert "secret prompt" not in response.text
            seen += [each["id"] for each in response.json()[key]]
            if (cursor := response.json()["next_cursor"]) is None:
                return seen
            query["cursor"] = cursor

    assert every("/v1/branches", "branches") == [group["id"] for group in reversed(groups)]
    assert sorted(every("/v1/task-runs", "task_runs")) == sorted(each for group in groups for each in task_ids(group))
    found = seat.get("/v1/branches", prefix=groups[2]["id"][:11]).json()["branches"]
    assert [group["id"] for group in found] == [groups[2]["id"]]
