"""The life of a sandbox: wait for one assignment, do it, report, and go."""

from __future__ import annotations

import gc
import json
import os
import threading
import time

from . import init, priority, protocol, renames, workspace
from .job import Job
from .network.api_client import ApiClient
from .network.policy import wait_until_closed
from .protocol import TYPE_CHECKING

if TYPE_CHECKING:
    from .messages import Assignment

# How long past the deadline a report is still offered to an API that is down.
REPORT_GRACE_SECONDS = 15
# Tearing down namespaces is costly, and would slow the siblings that are still at work.
LINGER_SECONDS = 3
# A spare that has waited this long uses the time to prepare for the task that it expects.
IDLE_SECONDS = 0.5


def main() -> None:
    settings = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("BRANCHYARD_")}
    if protocol.MEMORY_VARIABLE in settings:  # In a Pod, the cgroup sets priorities as well as limits.
        priority.give_way()
    init.become_init(int(settings.get(protocol.PROCESSES_VARIABLE, 0)))
    init.exit_after(float(settings[protocol.LIFETIME_VARIABLE]))
    workspace.prepare()
    abilities = (
        {"helps_renames": True} if protocol.HELP_RENAMES_VARIABLE in settings and renames.start_helping() else {}
    )
    api = ApiClient(
        settings[protocol.URL_VARIABLE],
        settings[protocol.ID_VARIABLE],
        nonce=os.urandom(32).hex(),
        identity=lambda: _identity(settings),
    )
    job = Job(
        api,
        _harness_environment(),
        preload=json.loads(settings.get(protocol.PRELOAD_VARIABLE, "null")),
        memory_mib=int(settings.get(protocol.MEMORY_VARIABLE, 0)),
    )
    if closed_address := settings.get(protocol.CLOSED_ADDRESS_VARIABLE):
        wait_until_closed(closed_address, api.url)

    # Garbage collection was off for a faster start. The objects made so far stay in use, so exempt them from it.
    gc.freeze()
    gc.enable()
    assignment, deadline = _claim(api, job, abilities)
    if plan := assignment["check"]:
        job.check(assignment, plan, deadline)
    else:
        job.work(assignment, deadline)
    time.sleep(LINGER_SECONDS)
    os._exit(0)


def _claim(api: ApiClient, job: Job, abilities: dict[str, bool]) -> tuple[Assignment, float]:
    """Waits for an assignment, and gives it with its deadline."""
    preparing = None
    while not (answer := api.post("claim", {"outlook": not preparing, **abilities})) or "outlook" in answer:
        if answer:
            preparing = threading.Timer(IDLE_SECONDS, job.prepare_for, [answer["outlook"]])
            preparing.start()
    deadline = time.monotonic() + answer["seconds_left"]
    init.exit_after(answer["seconds_left"] + REPORT_GRACE_SECONDS)
    if preparing:
        preparing.cancel()
        preparing.join()
    return answer, deadline


def _identity(settings: dict[str, str]) -> str:
    if protocol.IDENTITY_VARIABLE in settings:
        return settings[protocol.IDENTITY_VARIABLE]
    with open(settings[protocol.IDENTITY_FILE_VARIABLE]) as file:
        return file.read().strip()


def _harness_environment() -> dict[str, str]:
    """An image's own variables stay, since its tools may need them."""
    return {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        **os.environ,
        "HOME": protocol.HOME,
        "PWD": protocol.WORKSPACE,
        "TMPDIR": protocol.SCRATCH,
        "BRANCHYARD_HANDOFF": protocol.HANDOFF_FILE,
        "BRANCHYARD_PROMPT": protocol.PROMPT_FILE,
    }
