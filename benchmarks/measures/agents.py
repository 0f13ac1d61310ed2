"""From a start to the first model request of all four built-in agents, and what their spares cost."""

import time

from benchmarks.baselines import dbos_fan_out
from benchmarks.caller import Caller
from benchmarks.harness import Row, memory_mb, milliseconds
from tests.support.person import family
from tests.support.provider import Provider
from tests.support.seat import group_request, states
from tests.support.stack import running_stack


def spare_processes(stack, seat):
    rows = stack.sql("SELECT runtime_id FROM sandboxes WHERE seat_id = %s AND role = 'spare'", seat.id)
    return [family(int(row["runtime_id"])) for row in rows]


def to_last_request(provider, run_four):
    provider.calls.clear()
    began = time.monotonic()
    run_four()
    assert len(provider.calls) == 4
    return (max(call.received_at for call in provider.calls) - began) * 1000


def measure(bench):
    repeats, warm, run_out, refill = bench.repeats(10), [], [], []
    with Provider() as provider:
        with running_stack(bench.services, sweep_seconds=5) as stack:
            caller = Caller(stack.new_seat(harness="agent", model=provider.model(), spares=4, max_workers=8))

            def run_four():
                group = caller.seat.wait(caller.call("branches.start", group_request(*"abcd")))
                assert states(group) == ["completed"] * 4

            for _ in range(repeats):
                caller.rest(stack, 4)
                warm.append(to_last_request(provider, run_four))
                refill.append(milliseconds(lambda: stack.wait_for_spares(caller.seat)))
                run_four()
                run_out.append(to_last_request(provider, run_four))
            memory = {}
            for seat in (caller.seat, stack.new_seat(spares=4)):
                stack.wait_for_spares(seat)
                memory[seat.get("/v1/seat").json()["harness"]] = [
                    sum(memory_mb(pid, "Pss") for pid in spare) for spare in spare_processes(stack, seat)
                ]
        with dbos_fan_out.running(bench.services) as fan_out:
            cold = [to_last_request(provider, lambda: fan_out("agent", [provider.model()] * 4)) for _ in range(repeats)]
    baseline = {"baseline": "DBOS, the same agent cold", "theirs": cold}
    yield Row("Start to four agents' first model request, with spares", warm, goal="10x", **baseline)
    yield Row("The same back to back", run_out, **baseline)
    yield Row("Results readable to four `agent` spares loaded again", refill)
    for harness, samples in memory.items():
        yield Row(f"Memory of one `{harness}` spare (proportional set size)", samples, "MB")
