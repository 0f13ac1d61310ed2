"""Tries a start's checks on its untouched inputs, before any tokens are spent."""

import time
from pathlib import Path
from uuid import UUID

from branchyard.client.seat import Client
from branchyard.client.transport import route
from branchyard.contract.arguments import StartArguments, StartGroup, StartTask, TaskUntil
from branchyard.contract.values.fields import parse
from branchyard.contract.views import LogPage, TaskDetail
from branchyard.errors import Invalid
from branchyard.printable import printable_line
from branchyard.toolchains.diagnosis import Kind, Lack, Task, diagnose
from branchyard.toolchains.layout import Layout
from branchyard.worktree.reading import working_tree

# About 1 MiB. A check that cannot run says so early, or in the last lines, which its verdict has.
MOST_PAGES = 4
WAIT_SECONDS = 30
INSTALL = "Install the project's dependencies, or have the sandboxes do that with --setup COMMAND."
LACKS: dict[Kind, tuple[str, str]] = {
    "tool": ("a program is missing", f"Put it on your PATH, or name its folder with --with DIR. {INSTALL}"),
    "module": (
        "a module is missing",
        f"Activate the environment that has it, or name its folder with --with DIR. {INSTALL}",
    ),
    "packages": ("its packages are not all installed", f"Run the check once in your own shell. {INSTALL}"),
    "network": ("it needs the network", "Open a host with --network HOST, or download first with --setup COMMAND."),
    "sandbox": ("its sandbox failed", "`branchyard doctor` tests the sandboxes."),
}


def commands_of(request: StartArguments) -> list[str]:
    return [*request.checks, *filter(None, [request.score.command if request.score else None, request.setup])]


def project_of(request: StartArguments) -> Layout:
    """The working tree that a start's snapshot came from, if it is on this machine."""
    label = request.snapshot and request.origin and request.origin.project
    return Layout.of(working_tree(Path(label)) if label else None, request.folder)


def baseline_of(request: StartArguments, request_id: UUID) -> StartTask:
    shared = request.model_dump(include=set(StartArguments.model_fields), exclude_unset=True)
    own = {"request_id": request_id, "prompt": "The baseline of the checks.", "checks_only": True, "artifact_paths": []}
    return parse(StartTask, shared | own)


def wait_for(client: Client, task_id: UUID, asked: StartTask, until: float = float("inf")) -> TaskDetail | None:
    """Waits until the start that follows can have the task's slot. None if the clock passes `until` first."""
    needed: TaskUntil = "checked" if asked.checks_only else "cleaned"
    while True:
        task = client.task(task_id, min(max(until - time.monotonic(), 0), WAIT_SECONDS), needed)
        if task.has_reached(needed):
            return _with_outputs(client, task)
        if time.monotonic() >= until:
            return None


def _with_outputs(client: Client, task: TaskDetail) -> TaskDetail:
    """Gives the failed verdicts their runs' output. The line that matters is often far above the last one."""
    for verdict in task.checks:
        if verdict.passed or verdict.run is None or not verdict.truncated:
            continue
        texts, offset = [], 0
        for _ in range(MOST_PAGES):
            address = route("task-runs", task.id, "check-runs", verdict.run, "log", offset=offset)
            page = LogPage.model_validate(client.transport.request("GET", address))
            texts.append(page.text)
            if (offset := page.next_offset) >= page.size:
                break
        else:
            texts.append(f"\n{verdict.output}")
        verdict.output = "".join(texts) or verdict.output
    return task


def lacks_in(baseline: TaskDetail, request: StartGroup | StartTask, layout: Layout) -> list[Lack | None]:
    """One for each check."""
    if isinstance(request, StartGroup):
        texts = [request.task, *(alternative.prompt for alternative in request.alternatives)]
    else:
        texts = [request.prompt]
    task = Task(
        layout, "\n".join([*texts, *request.artifact_paths]), can_install=bool(request.network or request.setup)
    )
    return [diagnose(verdict, task) for verdict in baseline.checks]


def refuse_if_lacking(baseline: TaskDetail, lacks: list[Lack | None], how_to_skip: str) -> None:
    """`how_to_skip` says how this caller skips the baseline."""
    for verdict, lack in zip(baseline.checks, lacks, strict=True):
        if lack and lack.certain:
            why, remedy = LACKS[lack.kind]
            raise Invalid(
                f"the check `{verdict.command}` cannot run in a sandbox, because {why}, so nothing was started:\n"
                f"  {printable_line(lack.line)}\n{remedy}\n{how_to_skip}",
                reason="baseline_cannot_run",
                lacks=lack.kind,
                task_run_id=str(baseline.id),
            )
