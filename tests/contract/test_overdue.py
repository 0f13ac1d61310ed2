"""With no worker to end an overdue task, a write's answer still never shows it as live."""

from tests.support.runner import play
from tests.support.seat import choice, group_request, states, task_ids


def pass_the_deadline(stack, seat):
    stack.sql("UPDATE task_runs SET deadline = now() WHERE seat_id = %s", seat.id)


def test_a_replay_shows_overdue_tasks_as_timed_out(stack, seat):
    request = group_request()
    seat.call("branches.start", request)
    pass_the_deadline(stack, seat)
    assert states(seat.call("branches.start", request)) == ["timed_out", "timed_out"]


def test_a_selection_shows_an_overdue_sibling_as_timed_out(stack, seat):
    group = seat.start()
    play(stack, task_ids(group)[0], state="completed")
    chosen = choice(seat.compare(group))
    pass_the_deadline(stack, seat)
    assert states(seat.call("branches.select", chosen)) == ["completed", "timed_out"]
