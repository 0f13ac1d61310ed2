"""What the embedded services and their spares hold after a day's kind of use."""

import time

from benchmarks.harness import Row, memory_mb
from tests.support.person import alive, family, new_person, tries
from tests.support.project import Project
from tests.support.provider import Provider

PROJECTS = 5
# Long enough for the spares to be loaded again.
SETTLE_SECONDS = 15


def measure(bench):
    # The benchmark's own servers would share their programs' memory with the person's, and so hide half of it.
    bench.services.temporal.stop()
    bench.services.postgres.stop()
    with Provider() as provider, new_person(OPENAI_API_KEY="any") as person:
        for number in range(PROJECTS):
            project = Project(person.folder / f"project-{number}", {"file": b"%d\n" % number})
            run = ["run", "the handoff", f"--repo={project.root}", "--check=true", *tries(a="true", b="true")]
            person.run(*run, f"--model=openai:model-{number}", f"--base-url={provider.model()['base_url']}")
            person.run(*run, "--seat=shell", f"--env=PROJECT={number}")
        time.sleep(SETTLE_SECONDS)
        processes = alive(family(person.pid_of("supervisor")))
        memory = sum(memory_mb(pid, "Pss") for pid in processes)
    measured = f"Memory when idle, after runs on {PROJECTS} projects with a model each ({len(processes)} processes)"
    yield Row(measured, [memory], "MB", goal="700 MB")
