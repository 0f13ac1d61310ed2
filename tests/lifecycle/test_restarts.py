import signal

import pytest

from tests.support.seat import states, task_ids

ONCE = "echo began; sleep 3; echo ended"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_restarting_the_api_and_the_worker_costs_no_running_task(new_stack, how):
    stack = new_stack()
    seat = stack.new_seat()
    group = seat.start(ONCE, ONCE)
    seat.await_running(group)
    for part in (stack.worker, stack.api):
        part.stop(how)
    stack.start()
    group = seat.wait(group, "cleaned")
    assert states(group) == ["completed", "completed"]
    assert [seat.log(task_id) for task_id in task_ids(group)] == ["began\nended\n"] * 2
    assert len(seat.events()) == 2
