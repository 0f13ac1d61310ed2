from uuid import uuid4

from tests.support.runner import play
from tests.support.seat import choice, task_ids


def history(seat, group):
    return seat.get(f"/v1/branches/{group['id']}").json()["history"]


def test_refusals_come_in_order(seat, ended):
    wrong = {
        "id": str(uuid4()),
        "expected_revision": 2,
        "task_run_id": str(uuid4()),
        "expected_result_sha256": ended["alternatives"][1]["result_sha256"],
    }
    steps = [
        ({}, "not_found", None),
        ({"id": ended["id"]}, "conflict", {"reason": "stale_revision", "current_revision": 1}),
        ({"expected_revision": 1}, "not_found", None),
        ({"task_run_id": task_ids(ended)[2]}, "invalid", None),
        ({"task_run_id": task_ids(ended)[0]}, "conflict", {"reason": "wrong_digest"}),
    ]
    for mended, error, details in steps:
        wrong |= mended
        refusal = seat.refusal("branches.select", wrong)
        assert (refusal["error"], refusal.get("details")) == (error, details)
    assert history(seat, ended) == []


def test_the_revision_and_the_history_grow_exactly_when_the_choice_changes(seat, ended):
    group, rows = ended, []
    for position, revision in [(0, 2), (0, 2), (1, 3), (0, 4)]:
        group = seat.call("branches.select", choice(group, position))
        assert (group["revision"], group["selection"]["task_run_id"]) == (revision, task_ids(ended)[position])
        assert group["selection"]["result_sha256"] == ended["alternatives"][position]["result_sha256"]
        before, rows = rows, history(seat, ended)
        assert (len(rows), rows[: len(before)]) == (revision - 1, before)
    assert group["alternatives"] == ended["alternatives"]
    assert seat.events() == []


def test_selecting_leaves_live_siblings_alone(stack, seat):
    group = seat.start()
    assert seat.refusal("branches.select", choice(group))["error"] == "invalid"
    play(stack, task_ids(group)[0])
    group = seat.call("branches.wait", {"id": group["id"], "until": "any_completed", "timeout_seconds": 45})
    selected = seat.call("branches.select", choice(group))
    assert (selected["all_terminal"], selected["alternatives"][1]["state"]) == (False, "pending")
