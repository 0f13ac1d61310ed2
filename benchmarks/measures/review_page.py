"""The review page over a long history, until the whole answer has arrived."""

from benchmarks.harness import Row, sample
from benchmarks.history import fill
from tests.support.review import Visit
from tests.support.stack import running_stack

GROUPS = 100_000
GOAL = "under 100 ms"
LONG = "seq -f 'value_%g = compute(1, \"two\")' 5000 > long.py; yes 'one line of a long log' | head -c 10000000"


def measure(bench):
    with running_stack(bench.services) as stack:
        seat, groups = stack.new_seat(), max(1000, round(GROUPS * bench.effort))
        largest = {"id": fill(stack, seat, groups)[0]}
        seat.renew()
        long = seat.run(*[LONG] * 4, artifact_paths=["long.py"], until="cleaned")
        visit = Visit(seat)
        first_views = sample(
            lambda: visit.group(largest).raise_for_status(),
            bench.repeats(10),
            before=lambda: stack.sql("DELETE FROM blobs WHERE kind = 'diff'"),
        )
        yield Row(f"Review page, {groups:,} groups stored: a group's first view", first_views, goal=GOAL)
        for name, load, goal in [
            ("a group with the largest results", lambda: visit.group(largest), GOAL),
            ("a group with four 10 MB logs", lambda: visit.group(long), GOAL),
            ("the list", visit.get, GOAL),
            ("a search that one group matches", lambda: visit.get(q=f"group {groups - 100}"), GOAL),
            ("a search that every group matches", lambda: visit.get(q="stored"), GOAL),
            ("a page of a 10 MB log", lambda: visit.group(long, "/alternatives/1/log"), ""),
            ("a highlighted diff of 5,000 lines", lambda: visit.group(long, "/alternatives/1/diff"), ""),
        ]:
            samples = sample(lambda load=load: load().raise_for_status(), bench.repeats(30))
            yield Row(f"Review page, {groups:,} groups stored: {name}", samples, goal=goal)
