"""CHAOS_GROUPS, CHAOS_FAULTS and CHAOS_SEED set the size of the run and its dice."""

import os
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.chaos.storm import Storm

GROUPS = int(os.environ.get("CHAOS_GROUPS", 1000))
FAULTS = int(os.environ.get("CHAOS_FAULTS", 100))
SEED = int(os.environ.get("CHAOS_SEED", 1))


@pytest.fixture
def pods(request):
    """The cluster, if this run's sandboxes are Pods."""
    on_pods = request.config.pluginmanager.has_plugin("tests.kubernetes.plugin")
    return request.getfixturevalue("cluster") if on_pods else None


@pytest.mark.timeout(600 + 5 * GROUPS + 10 * FAULTS)
def test_nothing_is_lost_doubled_or_leaked(own_services, new_stack, pods):
    stack = new_stack(own_services, apis=2, workers=2, sweep_seconds=2)
    storm = Storm(stack, pods, seed=SEED, seats=3 if pods else 6)

    def met_saves_and_cross_checks(record):
        """A short run goes on until it has. A fault can keep a task from saving, so one late cancel is too few."""
        cross_checks = "SELECT number FROM check_runs WHERE kind = 'cross_check' AND exit_code IS NOT NULL LIMIT 1"
        return len(record.cancelled_late) >= 3 and stack.sql(cross_checks)

    checker = storm.run(groups=GROUPS, faults=FAULTS, done=met_saves_and_cross_checks)
    endings = Counter((task["state"], task["reason"]) for task in checker.tasks.values())
    print(f"\nseed {SEED}: {len(storm.record.starts)} groups, {len(storm.record.selections)} selections")
    print(f"{storm.injected.total()} faults: {dict(storm.injected)}\nendings: {dict(endings)}")
    check_runs = Counter(row["kind"] for row in stack.sql("SELECT kind FROM check_runs WHERE exit_code IS NOT NULL"))
    from_a_save = [task for task in checker.tasks.values() if "last saved" in (task["result"] or {}).get("error", "")]
    print(f"check runs: {dict(check_runs)}\nresults made from a save: {len(from_a_save)}")
    [held] = stack.sql("SELECT max(cleaned_at - created_at) AS longest FROM task_runs")
    print(f"the longest that a task held its slot: {held['longest']}")
    assert checker.violations() == {}
    crashes = [line for line in stack.logs().splitlines() if "Exception in ASGI application" in line]
    assert not crashes, "\n".join(crashes[:5])
    # A run in which little work was done would keep every promise too.
    assert endings["completed", None] > len(checker.tasks) / 3
    assert storm.record.selections
    assert from_a_save


@pytest.mark.timeout(600)
def test_the_checker_notices_each_guard_that_is_removed(own_services, new_stack, pods):
    stack = new_stack(own_services, apis=2)
    for part in stack.apis + stack.workers:
        part.stop()
        part.command = [
            sys.executable,
            "-I",
            Path(__file__).with_name("without_guard.py"),
            "fence,slots,budget,claim,saves",
            part.module,
        ]
    stack.start()
    checker = Storm(stack, pods, seed=SEED, seats=2).run(
        groups=30,
        faults=20,
        lanes=lambda faults: [[faults.kill_sandbox]],
        done=lambda record: record.stale_attempts and record.cancelled_late,
    )
    assert checker.violations().keys() >= {
        *("no_stale_generation_wrote", "slots_never_exceeded", "budgets_never_exceeded", "no_task_ran_twice"),
        "saved_changes_are_never_lost",
    }
