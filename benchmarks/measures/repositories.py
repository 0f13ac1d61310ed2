"""The whole job on a large repository against git worktrees by hand, and the API's memory as snapshots grow."""

import os
import random
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Row, in_turn, milliseconds, until_calm
from benchmarks.whole_job import BY_HAND, EDITED, add_history, by_hand, large_project, packed, run_words
from tests.support.person import new_person
from tests.support.project import Project
from tests.support.snapshots import upload
from tests.support.stack import private_folder, running_stack

# Leaves about 1,500 files, and needs no network.
SETUP = "python3 -m venv .venv"
ORDINARY_USER = 61000


def measure(bench):
    with private_folder() as folder:
        project = large_project(folder)
        yield from _whole_job(project, folder, bench.repeats(11), ("2x faster", "level", "under 1 MB"))
        yield _warm_setup(project, bench.repeats(15))
        if os.geteuid() == 0:
            unprivileged, *_ = _whole_job(project, folder, bench.repeats(7), ("", "", ""), uid=ORDINARY_USER)
            yield replace(unprivileged, measure="The same as an ordinary user")
        tagged, *_ = _whole_job(add_history(project), folder, bench.repeats(7), ("", "", ""))
        yield replace(tagged, measure="The same with 550 tags, the last one 500 commits back")
        yield from _whole_job(_tenfold(project, folder), folder, bench.repeats(5), ("5x faster", "", ""))
    yield _memory(bench)


def _tenfold(project, folder):
    """Every copy of a file gets a line of its own, so that no content is shared."""
    files = {path: content for path, content in project.files().items() if isinstance(content, bytes)}
    larger = Project(folder / "tenfold", {})
    larger.git("config", "gc.auto", "0")
    for copy in range(10):
        larger.write({f"{copy}/{path}": content + b"# %d\n" % copy for path, content in files.items()})
    return packed(larger)


def _become(person, uid, project):
    """Every command gets the services' own view of the machine, as at an ordinary user's terminal."""
    project.root.parent.chmod(0o755)
    person.variables |= {"GIT_CONFIG_GLOBAL": str(settings := person.folder / "gitconfig")}
    settings.write_text("[safe]\ndirectory = *\n")
    person.become(uid)
    person.run("list")
    entering = ["nsenter", f"--target={person.pid_of('supervisor')}", "--mount"]
    person.prefix = [*entering, *person.prefix[person.prefix.index("setpriv") :], "--no-new-privs"]


def _whole_job(project, folder, repeats, goals, uid=None):
    count = project.git("ls-files", "-z").count(b"\0")
    ours, theirs, added = [], [], []
    with new_person() as person:
        if uid:
            _become(person, uid, project)
        person.run("list")
        for number in range(repeats + 1):
            project.write({EDITED: b"edit %d\n" % number})
            until_calm()
            before = _disk_bytes(person.home)
            ours.append(milliseconds(lambda: person.run(*run_words(project), "--seat=shell")))
            until_calm()
            added.append((_disk_bytes(person.home) - before) / 1e6)
            theirs.append(by_hand(project, folder))
    baseline = {"baseline": BY_HAND, "theirs": theirs}
    yield Row(f"`branchyard run --repo` on {count:,} files, after an edit", ours[1:], **baseline, goal=goals[0])
    yield Row("The same, first run", ours[:1], **baseline, goal=goals[1])
    yield Row("Disk that a run after an edit adds", added[1:], "MB", goal=goals[2])


def _warm_setup(project, repeats):
    """Each side has a home of its own, so that neither takes the other's spares."""
    with new_person() as one, new_person() as other:

        def timed(person, *options):
            project.write({EDITED: b"%d\n" % time.time_ns()})
            until_calm()
            return milliseconds(lambda: person.run(*run_words(project), "--seat=shell", *options))

        plain, set_up = in_turn([lambda: timed(one), lambda: timed(other, f"--setup={SETUP}")], repeats, warm_ups=1)
    return Row("The same with a cached `--setup`", set_up, "ms", "Without `--setup`", plain, "0.91x (a tenth more)")


def _disk_bytes(home):
    """Without Postgres's log, which is recycled and so has a fixed size."""
    return int(subprocess.run(["du", "-sB1", "--exclude=pg_wal", home], capture_output=True).stdout.split()[0])


def _memory(bench):
    peaks = []
    for mib in (40, 400):
        with running_stack(bench.services) as stack:
            seat, noise = stack.new_seat(), random.Random(mib)
            snapshot = upload(seat, {f"{n % 50}/{n}": noise.randbytes(2**16) for n in range(mib * 16)}, mode="w")
            group = seat.run("true", "true", "true", "true", snapshot=snapshot)
            assert {each["state"] for each in group["alternatives"]} == {"completed"}
            status = Path(f"/proc/{stack.api.pid}/status").read_text()
            peaks.append(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
    measured = "The API's peak memory, storing a 400 MiB snapshot and sending it to four sandboxes"
    return Row(measured, peaks[1:], "MB", "The same with 40 MiB", peaks[:1], goal="flat")
