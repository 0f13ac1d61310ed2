"""Agent harnesses in real sandboxes: how they fail, and what they ride out."""

import pytest

from tests.support.gateway import Gate, model_seat
from tests.support.provider import Reply, in_turn
from tests.support.seat import task_request
from tests.support.snapshots import statuses, upload
from tests.support.stack import eventually


def test_an_agents_error_is_its_cause_and_not_its_transcript(stack, provider):
    provider.script = in_turn(Reply(tools=[("shell", {"command": "seq 500"})]), Reply("Out of credit", status=402))
    task = model_seat(stack, provider, harness="agent").run_task("Count.")
    assert (task["state"], task["result"]["error"]) == ("failed", "The model call failed: 402 Out of credit")


@pytest.mark.parametrize("make", ["mkfifo", "mkdir", "touch", "ln -s /dev/zero"])
def test_an_error_file_that_holds_no_text_is_ignored(seat, make):
    task = seat.run_task(f'{make} "$BRANCHYARD_ERROR"; echo broken >&2; exit 1')
    assert (task["reason"], task["result"]["error"]) == ("exit_status", "broken\n")


def test_a_missing_program_is_named(stack, provider):
    seat = model_seat(stack, provider, "messages", harness="claude-code", environment={"PATH": "/nowhere"})
    task = seat.run_task("Anything.")
    assert (task["state"], task["reason"]) == ("failed", "harness_missing")
    assert task["result"]["error"].startswith("claude was not found; install it")


def test_the_built_in_agent_starts_in_a_spare_and_outlasts_a_killed_api(new_stack, provider):
    stack = new_stack()
    seat = model_seat(stack, provider, harness="agent", spares=1)
    stack.wait_for_spares(seat, 1)
    step = Reply(tools=[("shell", {"command": "echo once >> count"})])
    provider.script = in_turn(step, Reply("Lost.", hold=Gate()))
    task = seat.call("tasks.start", task_request("Count once.", artifact_paths=["count"]))
    eventually(lambda: len(provider.calls) == 2)
    stack.api.kill()
    provider.script = in_turn(step, Reply("Counted."))
    stack.api.start()
    result = seat.await_task(task["id"])["result"]
    assert (result["output"], result["artifacts"]) == ("Counted.\n", [{"path": "count", "content": "once\n"}])


def test_agent_spares_are_refilled_only_once_the_seats_tasks_have_their_sandboxes(stack, provider):
    seat = model_seat(stack, provider, harness="agent", spares=1)
    stack.wait_for_spares(seat, 1)
    seat.start("work", "work")
    pending = """
        SELECT EXISTS (SELECT FROM sandboxes WHERE seat_id = task_runs.seat_id AND role = 'spare') AS refilled
        FROM task_runs WHERE seat_id = %s AND state = 'pending'
    """
    while rows := stack.sql(pending, seat.id):
        assert not rows[0]["refilled"]
    stack.wait_for_spares(seat, 1)


def test_a_preloaded_agent_works_in_the_snapshots_subfolder(stack, provider):
    seat = model_seat(stack, provider, harness="agent", spares=1)
    stack.wait_for_spares(seat, 1)
    provider.script = in_turn(Reply(tools=[("shell", {"command": "cp code copy"})]), Reply("Copied."))
    task = seat.run_task("Copy it.", snapshot=upload(seat, {"sub/code": b"1\n"}), folder="sub")
    assert statuses(seat, task["id"]) == {"sub/copy": "added"}


def test_an_agent_seats_checks_take_spares_of_their_own_and_wait_for_no_workflow(new_stack, provider):
    stack = new_stack()
    seat = model_seat(stack, provider, harness="agent", spares=6, max_workers=2)
    stack.wait_for_spares(seat, 6)
    stack.worker.stop()
    provider.script = in_turn(Reply("Done."))
    no_agent = "! grep -qs 'harnesses[.]agent' /proc/[0-9]*/cmdline"
    group = seat.run("work", "work", checks=[no_agent, no_agent], until="checked")
    assert [each["passed"] for each in group["alternatives"]] == [True, True]
    taken = stack.sql("SELECT role, for_checks FROM sandboxes WHERE seat_id = %s ORDER BY role", seat.id)
    assert [tuple(row.values()) for row in taken] == [("check", True)] * 4 + [("work", False)] * 2
    stack.worker.start()
    seat.wait(group, "cleaned")
    stack.wait_for_spares(seat, 6)


def test_with_little_memory_an_agent_seat_keeps_the_spares_that_it_will_need_next(new_stack, provider):
    stack = new_stack(spare_memory_mib=100)
    seat = model_seat(stack, provider, harness="agent", spares=4, max_workers=2)

    def kinds():
        spares = "SELECT for_checks FROM sandboxes WHERE role = 'spare' AND retired_at IS NULL"
        return [row["for_checks"] for row in stack.sql(spares)]

    eventually(lambda: kinds() == [False])
    with Gate() as gate:
        provider.script = in_turn(Reply("Done.", hold=gate))
        group = seat.start("work", "work", checks=["true"])
        eventually(lambda: kinds() == [True, True])
    seat.wait(group, "cleaned")
    eventually(lambda: kinds() == [False])
