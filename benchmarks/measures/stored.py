"""Reading and selecting with a long history, against the same with a short one."""

import itertools
import socket
import subprocess
import sys
from contextlib import contextmanager

from benchmarks.caller import Caller
from benchmarks.harness import Row, in_turn, milliseconds
from benchmarks.history import fill
from tests.support.seat import choice, task_ids
from tests.support.stack import eventually, free_port, running_stack


def calls(stack, task_runs):
    seat = stack.new_seat()
    group_ids = fill(stack, seat, task_runs // 4)
    assert stack.sql("SELECT count(*) FROM task_runs") == [{"count": task_runs // 4 * 4}]
    caller = Caller(seat)
    groups = [caller.call("branches.compare", {"id": group_id}) for group_id in group_ids]

    def group(number):
        return groups[number % len(groups)]

    def recent(number):
        """One with a full page of older ones behind it."""
        return groups[-1 - number % 30]

    def select(number):
        group(number).update(caller.call("branches.select", choice(group(number), group(number)["revision"] % 4)))

    return (
        caller,
        group_ids,
        {
            "`compare`": lambda n: caller.call("branches.compare", {"id": group(n)["id"]}),
            "`select`": select,
            "`tasks.get`": lambda n: caller.call("tasks.get", {"id": task_ids(group(n))[n % 4]}),
            "50 groups listed": lambda n: caller.request("GET", f"/v1/branches?cursor={recent(n)['id']}"),
            "50 task runs listed": lambda n: caller.request("GET", f"/v1/task-runs?cursor={task_ids(recent(n))[0]}"),
        },
    )


@contextmanager
def one_read_route(stack):
    port = free_port()
    server = subprocess.Popen(
        [sys.executable, "-m", "benchmarks.baselines.one_read", str(port), stack.settings["database_url"]]
    )
    try:
        with socket.socket() as probe:
            eventually(lambda: probe.connect_ex(("127.0.0.1", port)) == 0)
        yield port
    finally:
        server.terminate()
        server.wait()


def side_by_side(actions, repeats):
    """Each action is given the number of its turn."""

    def timed(action):
        numbers = itertools.count()
        return lambda: milliseconds(lambda: action(next(numbers)))

    return in_turn(list(map(timed, actions)), repeats, warm_ups=60)


def measure(bench):
    many, repeats = bench.repeats(1_000_000), bench.repeats(500)
    options = {"sweep_seconds": 5, "requests_per_second": 10**6}
    with running_stack(bench.services, **options) as large, running_stack(bench.services, **options) as small:
        (caller, group_ids, with_many), (other, _, with_few) = calls(large, many), calls(small, 1000)
        for name in with_many:
            for each in (caller, other):
                each.new_turn()
            ours, theirs = side_by_side([with_many[name], with_few[name]], repeats)
            yield Row(f"{name}, {many:,} task runs stored", ours, baseline="1,000 stored", theirs=theirs, goal="0.83x")
        with one_read_route(large) as port:
            plain = Caller(caller.seat, port)
            ours, theirs = side_by_side(
                [with_many["`compare`"], lambda n: plain.request("GET", f"/groups/{group_ids[n % len(group_ids)]}")],
                repeats,
            )
        yield Row(f"`compare`, {many:,} task runs stored", ours, "ms", "One indexed read in FastAPI", theirs, "0.5x")
