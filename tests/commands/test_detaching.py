"""`--detach` returns at once, whatever has to happen before the group can start."""

import json
import os
import signal
import time

import pytest

from tests.support.person import alive, new_person, tries
from tests.support.provider import Provider
from tests.support.stack import eventually

FOREVER = "sleep 600"


def detach(person, *words, **prompts):
    return person.json("run", "the handoff", "--seat=shell", "--detach", *tries(**prompts), *words)


def pid_of(person, group):
    return json.loads((person.home / f"queued/{group}.json").read_text())["pid"]


def states(group):
    return [each["state"] for each in group["alternatives"]]


@pytest.fixture(scope="module")
def person():
    with new_person() as person:
        (person.folder / "project").mkdir()
        person.folder /= "project"
        (person.folder / "answer").write_text("1\n")
        person.run("-c", "git init -q && git add .", program="/bin/sh")
        yield person


def test_a_run_is_queued_behind_earlier_work_and_then_starts_under_the_same_id(person):
    busy = person.scripts("--detach", a=FOREVER, b=FOREVER, c=FOREVER)
    assert len(busy["alternatives"]) == 3
    queued = detach(person, a="true", b="true")
    assert (queued["queued"], queued["alternatives"]) == (True, [])
    assert person.json("compare", "last")["id"] == queued["id"]
    assert person.json("wait", queued["id"][:8], "--timeout=0", status=1)["queued"]
    assert [(each["id"], each["state"]) for each in person.json("list")["queued"]] == [(queued["id"], "queued")]
    assert "is still queued" in person.run("select", "last", "a", status=1).stderr
    assert "cancel it first" in person.run("delete", "last", status=1).stderr

    person.run("cancel", busy["id"])
    ended = person.json("wait", queued["id"])
    assert (ended["id"], states(ended)) == (queued["id"], ["completed"] * 2)
    assert "queued" not in person.json("list")


def test_scripts_with_checks_start_at_once(person):
    started = person.scripts("--detach", "--repo=.", "--check=grep 2 answer", right="echo 2 > answer", wrong="true")
    assert len(started["alternatives"]) == 2
    ended = person.json("wait", started["id"])
    assert [each["passed"] for each in ended["alternatives"]] == [True, False]
    assert ended["evidence"]["baseline"] == ["failed"]


def test_the_setup_and_the_baseline_run_in_the_background(person):
    options = ["--repo=.", "--setup=echo 2 > wanted", "--check=cmp answer wanted"]
    queued = detach(person, *options, right="echo 2 > answer", wrong="true")
    assert queued["queued"]
    assert [each["passed"] for each in person.json("wait", queued["id"])["alternatives"]] == [True, False]


@pytest.mark.parametrize(
    ("option", "error", "logged"),
    [
        ("--setup=echo no such package; exit 7", "Setup exited with status 7", "  no such package"),
        ("--check=no-such-program", "a program is missing", "Baseline: `no-such-program` fails"),
    ],
)
def test_no_worker_starts_after_a_failed_setup_or_a_check_that_cannot_run(person, option, error, logged):
    with Provider() as provider:
        model = ["--model=openai:scripted", f"--base-url={provider.model()['base_url']}"]
        group = detach(person, "--repo=.", *model, option, a="true", b="true")["id"]
    said = person.run("wait", group, status=2).stderr
    assert error in said
    assert logged in said
    assert error in person.run("compare", "last", status=2).stderr
    assert logged in person.run("logs", group).stderr
    assert group not in [each["id"] for each in person.json("list")["branches"]]
    assert "not started" in person.run("list").stdout
    assert person.json("delete", group)["groups"] == 1
    assert "no group matches" in person.run("compare", group, status=1).stderr


def test_cancelling_a_queued_run_frees_the_slot_of_its_setup(person):
    group = detach(person, "--repo=.", f"--setup=echo began; {FOREVER}", a="true", b="true")["id"]
    eventually(lambda: "  began" in person.run("logs", group).stderr)
    assert "before it started" in person.run("cancel", group).stdout
    assert "it was cancelled" in person.run("wait", group, status=1).stderr
    whole_seat = person.scripts("--repo=.", "--setup=true", a="true", b="true", c="true", d="true")
    assert states(whole_seat) == ["completed"] * 4
    person.run("prune", "--older-than=0")
    assert "queued" not in person.json("list")


def test_a_lost_background_process_is_reported_and_stop_ends_the_others(person):
    person.scripts("--detach", a=FOREVER, b=FOREVER, c=FOREVER)
    lost, stopped = (detach(person, a="true", b="true")["id"] for _ in range(2))
    os.kill(pid_of(person, lost), signal.SIGKILL)
    assert "ended early" in person.run("wait", lost, status=1).stderr
    assert f"Cancelled group {stopped[:8]}, which was queued" in person.run("stop").stderr
    assert "it was cancelled" in person.run("wait", stopped, status=1).stderr


def test_stop_ends_a_queued_run_whose_call_is_never_answered(person):
    person.scripts("--detach", a=FOREVER, b=FOREVER, c=FOREVER)
    paused, stuck = (detach(person, a="true", b="true")["id"] for _ in range(2))
    for group in (paused, stuck):
        eventually(lambda group=group: "Waiting for earlier work" in person.run("logs", group).stderr)
    os.kill(pid_of(person, paused), signal.SIGSTOP)
    assert "before it started" in person.run("cancel", paused).stdout

    os.kill(api := person.pid_of("api"), signal.SIGSTOP)
    # By then it has tried to start again, and holds back interrupts until it has the answer.
    time.sleep(1.5)
    stopping = person.launch("stop")
    try:
        eventually(lambda: not alive([pid_of(person, stuck)]), seconds=20)
    finally:
        os.kill(api, signal.SIGCONT)
    assert f"Cancelled group {stuck[:8]}, which was queued" in stopping.communicate()[1]
