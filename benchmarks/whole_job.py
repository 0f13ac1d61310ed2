"""The whole job, for `branchyard run` and by hand: four one-line scripts, two instant checks of each, and a comparison.

The repository is Django's source distribution, or the one that BRANCHYARD_BENCH_REPOSITORY names.
"""

import os
import subprocess
import sys
import tarfile
import time

from tests.support.person import tries
from tests.support.project import NO_SETTINGS, Project

EDITED = "edited.txt"
SCRIPTS = {name: f"echo {name} >> {EDITED}" for name in "abcd"}
CHECKS = [f"test -s {EDITED}", f"tail -n 1 {EDITED} | grep -qx '[a-d]'"]
BY_HAND = "Four `git worktree add` at once, the same scripts and checks, a diff"


def run_words(project):
    return ["run", "the handoff", f"--repo={project.root}", *tries(**SCRIPTS), *(f"--check={each}" for each in CHECKS)]


def large_project(folder):
    project = Project(folder / "project")
    if chosen := os.environ.get("BRANCHYARD_BENCH_REPOSITORY"):
        Project(folder).git("clone", "-q", chosen, project.root)
    else:
        fetch = ["download", "--quiet", "--no-deps", "--no-binary=django", f"--dest={folder}", "django==5.1.4"]
        subprocess.run([sys.executable, "-m", "pip", *fetch], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as source:
            source.extractall(folder / "source", filter="data")
        next((folder / "source").iterdir()).rename(project.root)
        project.git("init", "-q")
        project.git("config", "gc.auto", "0")
        project.commit({})
    return packed(project)


def packed(project):
    """As a clone is."""
    project.commit({EDITED: b"0\n"})
    project.git("repack", "-adq", "--window=0")
    return project


def by_hand(project, folder):
    places = {name: folder / f"worktree-{name}" for name in SCRIPTS}
    # git cannot safely register several worktrees at once, so only their checkouts run side by side.
    adding = [f"git worktree add -q --no-checkout --detach {place}" for place in places.values()]
    jobs = [
        f"(cd {place} && git reset -q --hard && {' && '.join([SCRIPTS[name], *CHECKS])} && git diff) &"
        for name, place in places.items()
    ]
    script = "\n".join([*adding, *jobs, "wait"])
    began = time.perf_counter()
    diffs = subprocess.check_output(["sh", "-ec", script], cwd=project.root, env=NO_SETTINGS)
    took = (time.perf_counter() - began) * 1000
    assert diffs.count(b"diff --git") == len(SCRIPTS)
    for place in places.values():
        project.git("worktree", "remove", "--force", place)
    return took


def add_history(project, commits=6000, since_last_tag=500):
    """Empty commits, with a tag on every tenth but for the last few. A workspace gets what `git describe` counts."""
    branch, who = project.git("symbolic-ref", "HEAD").decode().strip(), "A <a@example.org>"
    stream = f"reset {branch}\nfrom {branch}^0\n"
    for number in range(1, commits + 1):
        stream += f"commit {branch}\nmark :{number}\ncommitter {who} {2 * 10**9 + number} +0000\ndata 0\n"
        if number % 10 == 0 and number <= commits - since_last_tag:
            stream += f"tag v{number}\nfrom :{number}\ntagger {who} {2 * 10**9 + number} +0000\ndata 0\n"
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=project.root, check=True)
    project.git("pack-refs", "--all")
    return project
