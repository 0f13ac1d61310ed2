"""`diff` and `apply` beside git's own, in a repository of 20,000 files."""

import os
import shutil
from collections import defaultdict

from benchmarks.harness import Row, milliseconds
from tests.support.person import new_person, tries
from tests.support.project import Project

FILES = 20_000
SCRIPTS = {"one": "echo new >> 0/0", "all": "for file in */*; do echo new >> $file; done"}


def measure(bench):
    with new_person() as person:
        project = Project(person.folder / "project", {})
        project.git("config", "gc.auto", "0")
        project.commit({f"{n % 200}/{n}": b"".join(b"%d line %d\n" % (n, k) for k in range(100)) for n in range(FILES)})
        person.folder = project.root
        person.run("run", "Append", "--seat=shell", "--repo=.", *tries(**SCRIPTS))
        for name, count in (("one", 1), ("all", FILES)):
            person.run("select", "last", name)
            (patch := project.root.with_name("patch")).write_text(person.run("diff", "last", name).stdout)
            samples = defaultdict(list)

            def timed(side, action, *words):
                # Freeing a file costs more once it is on disk, so each side starts so.
                os.sync()
                samples[side].append(milliseconds(lambda: action(*words)))

            for _ in range(bench.repeats(15 if count == 1 else 5)):
                timed("start", person.run, "compare", "last", "--json")
                timed("diff", person.run, "diff", "last", name)
                timed("git apply", project.git, "apply", patch)
                timed("git diff", project.git, "diff")
                project.git("apply", "--reverse", patch)
                timed("apply", person.run, "apply", "last")
                project.git("apply", "--reverse", patch)
                shutil.rmtree(project.root / ".git/branchyard")
            for command in ("diff", "apply"):
                # A command's start varies by more than one file's work takes, so compare the quickest of each.
                # Work that is too small to tell from that counts as 0, and gets no ratio.
                beyond = [max(min(samples[command]) - min(samples["start"]), 0)]
                measured = f"`{command}` with {count:,} of {FILES:,} files changed, beyond what `compare` takes"
                yield Row(measured, beyond, "ms", f"`git {command}`", [min(samples[f"git {command}"])], "within 2x")
