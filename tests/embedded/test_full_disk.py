"""A home on a small disk of its own."""

import os
import subprocess
import time
from contextlib import suppress

import pytest

from branchyard.disks import free_bytes
from tests.support.person import alive, family, needs_root, new_person, tries
from tests.support.project import Project
from tests.support.seat import FOREVER, states
from tests.support.stack import eventually, private_folder

pytestmark = needs_root


@pytest.fixture(scope="module")
def person():
    with private_folder() as disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m,mode=700", "tmpfs", disk], check=True)
        try:
            with new_person(home=disk / "home") as person:
                # A check that finds a spare needs no new jail, and so would not notice the full disk.
                person.variables["BRANCHYARD_SPARE_MEMORY_MIB"] = "0"
                person.filler = disk / "filler"
                yield person
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture(autouse=True)
def room_again(person):
    yield
    person.filler.unlink(missing_ok=True)


def running_group(person, *words, **prompts):
    """Waits until the jails exist, since a disk that fills sooner fails the tasks at once."""
    live = person.scripts("--detach", *words, **prompts)
    eventually(lambda: states(person.json("compare", live["id"])) == ["running"] * 2)
    return live


def fill(person):
    """Takes only what is free now. Writing until it failed could also take what the services give back meanwhile."""
    with suppress(OSError), person.filler.open("ab") as filler:
        filler.write(bytes(free_bytes(person.home)))


def test_a_snapshot_that_would_not_fit_is_refused_and_postgres_goes_on(person):
    person.run("list")
    postgres = person.pid_of("postgres")
    Project(person.folder / "large", {"noise": os.urandom(free_bytes(person.home) // 3)})
    refused = person.run("run", "h", "--seat=shell", "--repo=large", *tries(a="true", b="true"), status=3)
    assert f"the disk that holds {person.home}" in refused.stderr
    assert states(person.scripts(a="true", b="true")) == ["completed"] * 2
    assert person.pid_of("postgres") == postgres


def test_a_command_that_is_waiting_says_when_the_disk_fills(person):
    live = running_group(person, a=FOREVER, b=FOREVER)
    waiting = person.launch("wait", live["id"])
    fill(person)
    assert any(f"The disk that holds {person.home}" in line for line in waiting.stderr)
    person.filler.unlink()
    person.run("cancel", live["id"])
    waiting.communicate()
    eventually((person.home / "services/ballast").exists)


def test_work_that_ended_on_a_disk_with_no_space_at_all_goes_on_once_there_is_room(person):
    live = running_group(person, "--check=true", "--no-baseline", a="sleep 2; echo done", b="sleep 2")
    until = time.monotonic() + 5
    while time.monotonic() < until:
        fill(person)
        time.sleep(0.01)
    person.filler.unlink()
    person.launch("wait", live["id"]).communicate(timeout=120)
    ended = person.json("compare", live["id"])
    assert ended["alternatives"][0]["output_preview"] == "done\n"
    assert [len(each["checks"]) for each in ended["alternatives"]] == [1, 1]
    eventually((person.home / "services/ballast").exists)


def test_when_the_disk_fills_running_work_ends_and_new_work_is_refused_by_name(person):
    live = running_group(person, "--check=true", "--no-baseline", a="sleep 3; echo done", b="sleep 3")
    fill(person)
    assert f"the disk that holds {person.home}" in person.run("run", "true", "--seat=shell", "-n2", status=3).stderr
    ended = person.json("wait", live["id"], status=1)
    assert ended["alternatives"][0]["output_preview"] == "done\n"
    assert [each["checks"][0]["reason"] for each in ended["alternatives"]] == ["disk_full"] * 2

    fill(person)
    processes = family(person.pid_of("supervisor"))
    person.run("stop")
    assert alive(processes) == []
    fill(person)
    assert f"the disk that holds {person.home}" in person.run("list", status=3).stderr
    person.filler.unlink()
    assert states(person.scripts(a="true", b="true")) == ["completed"] * 2
