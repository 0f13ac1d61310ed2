"""From a start to four `shell` results readable."""

import time

from benchmarks.baselines import bare, dbos_fan_out, temporal_fan_out
from benchmarks.caller import Caller
from benchmarks.harness import Row, milliseconds, sample
from benchmarks.work import OUTPUTS, SCRIPTS
from tests.support.stack import running_stack


def baseline(fan_out, repeats, rest):
    def checked():
        assert fan_out(SCRIPTS) == OUTPUTS

    return sample(checked, repeats, before=lambda: time.sleep(rest))


def ours(stack, repeats, spares):
    caller = Caller(stack.new_seat(spares=spares))
    return sample(caller.run_scripts, repeats, before=lambda: caller.rest(stack, spares), warm_ups=5)


def back_to_back(stack, repeats):
    """Each group starts as soon as the last one's results are readable, so the spares have run out."""
    caller = Caller(stack.new_seat(spares=4, max_workers=16))
    caller.rest(stack, 4)
    return sample(caller.run_scripts, repeats, before=caller.new_turn)


def refills(stack, repeats):
    caller = Caller(stack.new_seat(spares=4))
    samples = []
    for _ in range(repeats):
        caller.rest(stack, 4)
        caller.run_scripts()
        samples.append(milliseconds(lambda: stack.wait_for_spares(caller.seat)))
    return samples


def measure(bench):
    repeats = bench.repeats(40)
    with running_stack(bench.services, sweep_seconds=5) as stack:
        warm, cold = ours(stack, repeats, spares=4), ours(stack, repeats, spares=0)
        run_out, refill = back_to_back(stack, repeats), refills(stack, bench.repeats(10))
    jails = baseline(bare.fan_out, repeats, rest=0.3)
    with dbos_fan_out.running(bench.services) as fan_out:
        dbos = baseline(lambda scripts: fan_out("script", scripts), repeats, rest=0.3)
    with temporal_fan_out.running(bench.services, plain=True) as temporal:
        plain = baseline(temporal.until_readable, bench.repeats(20), rest=1)

    title = "Start to four `shell` results, with spares"
    yield Row(title, warm, baseline="DBOS", theirs=dbos, goal="2x")
    yield Row(title, warm, baseline="Plain Temporal", theirs=plain, goal="20x")
    yield Row(title, warm, baseline="Four bare jails, nothing stored", theirs=jails)
    for title, samples, goal in (("The same without spares", cold, "3x"), ("The same back to back", run_out, "")):
        yield Row(title, samples, baseline="Plain Temporal", theirs=plain, goal=goal)
        yield Row(title, samples, baseline="DBOS", theirs=dbos)
    yield Row("Results readable to four `shell` spares ready again", refill)
