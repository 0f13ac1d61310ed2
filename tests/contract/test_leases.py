"""Leases, fences and executions."""

from uuid import uuid4

import pytest

from tests.support.runner import Runner
from tests.support.seat import choice, group_request, states, task_ids, task_request


def lapse(stack, seat):
    stack.sql("UPDATE seats SET lease_expires_at = now() - interval '1 second' WHERE id = %s", seat.id)


def fenced(response):
    return (response.status_code, response.json().get("code")) == (409, "fenced")


def writes(seat, group):
    return [
        seat.tool("branches.start", group_request()),
        seat.tool("branches.select", choice(group)),
        seat.tool("tasks.start", task_request()),
        seat.tool("tasks.cancel", {"id": task_ids(group)[0]}),
        seat.post("/v1/task-runs", task_request()),
        seat.post(f"/v1/task-runs/{task_ids(group)[0]}/cancel"),
        seat.post("/v1/executions"),
        seat.post(f"/v1/executions/{seat.execution}/finish"),
    ]


def test_a_held_lease_is_given_again_only_to_its_holder(stack):
    seat = stack.new_seat(leased=False)
    lease = seat.post("/v1/lease/acquire", {"holder": "one"}).json()
    assert (lease["seat_id"], lease["generation"], lease["ttl_seconds"]) == (seat.id, 1, 60)
    for body in (None, {"holder": "two"}):
        refused = seat.post("/v1/lease/acquire", body)
        assert (refused.status_code, refused.json()["details"]) == (409, {"reason": "lease_held"})
    lapse(stack, seat)
    again = seat.post("/v1/lease/acquire", {"holder": "one"}).json()
    assert again["generation"] == 1
    assert again["expires_at"] > lease["expires_at"]


def test_two_callers_without_a_holder_are_not_the_same_holder(stack):
    seat = stack.new_seat(leased=False)
    assert [seat.post("/v1/lease/acquire").status_code for _ in range(2)] == [200, 409]


@pytest.mark.parametrize("generation", [None, 0, 2, "one", 10**30])
def test_a_missing_or_stale_generation_fences_every_write_and_no_read(seat, ended, generation):
    seat.generation = generation
    assert all(map(fenced, [*writes(seat, ended), seat.post("/v1/lease/release"), seat.post("/v1/lease/renew")]))
    assert seat.compare(ended) == ended


def test_a_lapsed_lease_fences_writes_until_it_is_renewed_and_costs_no_work(stack, seat):
    group = seat.start()
    lapse(stack, seat)
    assert all(map(fenced, writes(seat, group)))
    seat.renew()
    assert states(seat.compare(group)) == ["pending", "pending"]
    assert seat.tool("branches.start", group_request()).json()["is_error"] is False


@pytest.mark.parametrize("how", ["released", "superseded"])
def test_the_end_of_a_generation_cancels_and_revokes_its_tasks(stack, seat, ended, how):
    live = seat.call("tasks.start", task_request())["id"]
    runner = Runner(stack, live)
    runner.post("claim").raise_for_status()
    lapse(stack, seat)
    if how == "released":
        assert seat.post("/v1/lease/release").status_code == 204
        assert fenced(seat.post("/v1/lease/renew", {"generation": 1}))
    seat.acquire("another")
    assert seat.generation == 2
    assert seat.task_run(live)["state"] == "cancelled"
    assert runner.post("log", {"offset": 0, "text": "late"}).status_code == 401
    assert fenced(seat.post("/v1/lease/renew", {"generation": 1}))
    assert fenced(seat.tool("branches.start", group_request())), "the old generation's turn is over"
    assert seat.call("branches.select", choice(ended))["revision"] == 2


def test_a_new_start_needs_an_open_execution_of_this_seat(stack, seat):
    finished = seat.execution
    seat.post(f"/v1/executions/{finished}/finish").raise_for_status()
    seat.post(f"/v1/executions/{finished}/finish").raise_for_status()
    foreign = stack.new_seat().execution
    for seat.execution in (finished, foreign, uuid4(), "seven", None):
        assert fenced(seat.tool("branches.start", group_request()))
    assert seat.post(f"/v1/executions/{foreign}/finish").status_code == 404


def test_the_order_of_checks(stack):
    """Token, fence, arguments, replay, execution, limits: each step mends one fault and meets the next."""
    seat = stack.new_seat(max_workers=2)
    used = group_request()
    seat.call("branches.start", used)
    token, generation, execution = seat.token, seat.generation, seat.execution
    seat.token, seat.generation, seat.execution = "wrong", 9, uuid4()
    assert seat.tool("branches.start", used | {"handoff": ""}).status_code == 401
    seat.token = token
    assert fenced(seat.tool("branches.start", used | {"handoff": ""}))
    seat.generation = generation
    assert seat.refusal("branches.start", used | {"handoff": ""})["error"] == "invalid"
    assert seat.refusal("branches.start", used | {"timeout_seconds": 1201})["error"] == "invalid"
    assert seat.refusal("branches.start", used | {"handoff": "x"})["details"] == {"reason": "payload_changed"}
    assert fenced(seat.tool("branches.start", group_request()))
    seat.execution = execution
    assert seat.refusal("branches.start", group_request())["details"] == {"reason": "slots_full"}
