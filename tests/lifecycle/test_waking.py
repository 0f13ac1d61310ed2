"""Each wait is announced when its condition comes true. Otherwise it would end only when it next looks by itself."""

import psycopg
import pytest

from tests.support.seat import FOREVER, task_ids
from tests.support.snapshots import upload


@pytest.mark.parametrize("checks", [[], ["true"], [FOREVER]], ids=["no checks", "checks", "cancelled checks"])
@pytest.mark.parametrize("with_snapshot", [False, True])
def test_the_end_of_the_work_and_of_the_checks_are_announced(stack, seat, checks, with_snapshot):
    asked = {"checks": checks, "baseline": False} | ({"snapshot": upload(seat, {"a": b""})} if with_snapshot else {})
    with psycopg.connect(stack.settings["database_url"], autocommit=True) as listener:
        listener.execute("LISTEN branchyard")
        group = seat.run("true", "sleep 0.2; exit 1", **asked)
        for task_id in task_ids(group) if checks == [FOREVER] else ():
            seat.call("tasks.cancel", {"id": task_id})
        seat.wait(group, "cleaned")
        topics = {topic for each in listener.notifies(timeout=0.1) for topic in each.payload.split()}
    assert topics >= {f"{group['id']}:all_terminal", f"{group['id']}:checked"}
