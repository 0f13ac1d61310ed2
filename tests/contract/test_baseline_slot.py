"""A start takes over the slot of the baseline that it names, and of no other task."""

from tests.support.runner import Runner
from tests.support.seat import group_request, task_request

FOUR = ("true",) * 4
CHECKS = {"checks": ["true"]}


def ended_baseline(stack, seat):
    """It is never cleaned, since these tests have no worker."""
    task_id = seat.call("tasks.start", task_request(checks_only=True, **CHECKS))["id"]
    assert seat.get(f"/v1/task-runs/{task_id}", wait=0.1, until="checked").json()["checks_pending"] == 1
    assert seat.refusal("branches.start", group_request(*FOUR, baseline=task_id, **CHECKS))["error"] == "invalid"
    runner = Runner(stack, task_id)
    stack.sql("UPDATE sandboxes SET role = 'check' WHERE id = %s", runner.id)
    runner.post("claim").raise_for_status()
    runner.post("verdict", {"exit_code": 0, "output": "", "seconds": 0}).raise_for_status()
    task = seat.get(f"/v1/task-runs/{task_id}", wait=60, until="checked").json()
    assert (task["checks_pending"], task["cleaned_at"]) == (0, None)
    return task_id


def is_full(seat, *prompts, **arguments):
    return (
        seat.refusal("branches.start", group_request(*prompts, **CHECKS, **arguments))["details"]["reason"]
        == "slots_full"
    )


def test_only_the_start_that_names_it_gets_the_slot_and_only_once(stack, seat):
    baseline = ended_baseline(stack, seat)
    assert is_full(seat, *FOUR)
    assert len(seat.start(*FOUR, baseline=baseline, **CHECKS)["alternatives"]) == 4
    assert is_full(seat, baseline=baseline)


def test_another_baseline_keeps_its_slot(stack, seat):
    ended_baseline(stack, seat)
    assert is_full(seat, *FOUR, baseline=ended_baseline(stack, seat))
