"""Does one assignment: a task's work, or one check of its result."""

from __future__ import annotations

import json
import os
import signal
import threading
import time

from . import artifacts, init, instructions, workspace
from .excerpt import Excerpt
from .failure import Failure
from .memory import MemoryLimit, kernel_failure
from .network.api_client import ApiClient, Refused
from .network.log import Log
from .network.proxy import ProxyPort
from .network.relay import Relay
from .process import Process
from .protocol import ERROR_BYTES, ERROR_FILE, OUTPUT_BYTES, TYPE_CHECKING, gateway_environment

if TYPE_CHECKING:
    from .git.repository import Repository
    from .messages import Assignment, CheckPlan, Outlook, Report, SetupPlan
    from .setup.command import Setup

# Wait this long before polling for a stop request, so that a quick task never makes that call.
QUICK_TASK_SECONDS = 0.25
REPORT_SECONDS = 5


class Job:
    """Created before the sandbox claims a task, so that as little as possible is left to do afterwards."""

    def __init__(
        self, api: ApiClient, environment: dict[str, str], preload: list[str] | None, memory_mib: int | None
    ) -> None:
        self._api = api
        self._environment = environment
        self._workspace = workspace.Workspace(api)
        self._memory = MemoryLimit(memory_mib) if memory_mib else None
        self._log = Log(api.for_another_thread())
        self._output = Excerpt(OUTPUT_BYTES)
        self._errors = Excerpt(ERROR_BYTES)
        self._is_set_up = False
        self._proxy = ProxyPort(api, "main", self._on_error)
        try:
            self._preloaded = Process(preload, environment) if preload else None
        except Failure:  # The start is tried again for the task, which then reports the failure.
            self._preloaded = None
        if self._preloaded:
            self._preloaded.wait_until_loaded()

    def prepare_for(self, outlook: Outlook) -> None:
        """Imports what only tasks with a snapshot need, and makes the workspace a copy of the likely one."""
        from . import saving  # noqa: F401
        from .checks import run  # noqa: F401
        from .setup import command  # noqa: F401

        if outlook["copy"]:
            self._workspace.copy_ahead(outlook["snapshot"])

    def work(self, assignment: Assignment, deadline: float) -> None:
        report: Report = {
            "state": "completed",
            "reason": None,
            "exit_code": None,
            "output": "",
            "error": "",
            "artifacts": [],
            "changes": None,
            "log": None,
        }
        repository = None
        try:
            started = time.monotonic() - self._workspace.seconds_copying_ahead
            if repository := self._workspace.lay_out(assignment):
                # Stop early enough to bring back the changes, which takes about as long as laying out did.
                deadline -= min(2 + 3 * (time.monotonic() - started), assignment["seconds_left"] / 3)
            if (plan := assignment["setup"]) and plan["makes_cache"]:
                init.end_descendants()  # Setup has no use for a preloaded harness.
                self._setup(assignment, plan).make(self._workspace.mounted, deadline)
            elif exit_code := self._run_harness(assignment, repository, deadline):
                report["exit_code"] = exit_code if exit_code > 0 else None
                raise kernel_failure() or _stated_failure(exit_code) or Failure("exit_status", self._explain(exit_code))
            report["artifacts"] = artifacts.collect(assignment["artifact_paths"])
        except Failure as failure:
            _fail(report, failure)
        try:
            # If the harness never started, any changed files come from setup and are not the task's work.
            report["changes"] = repository.send_changes(self._note) if repository and self._is_set_up else None
        except Failure as failure:
            _fail(report, failure)
        report["output"] = self._output.text()
        report["log"] = self._log.close()
        try:
            self._api.post("finish", report)
        except Refused as refusal:
            report["changes"], report["log"] = None, None
            _fail(report, Failure("bad_report", str(refusal)))
            self._api.post("finish", report)

    def check(self, assignment: Assignment, plan: CheckPlan, deadline: float) -> None:
        # Most sandboxes never run a check, and these imports would slow their start.
        from .checks.run import CheckJob

        check = CheckJob(self._api, self._log, self._memory, self._workspace, self._proxy.notice_offline)
        self._proxy.note = check.on_error
        if assignment["setup"]:
            # Setup may run until the deadline. Keep time to report, or else the sandbox would count as lost.
            deadline -= REPORT_SECONDS
        check.run(assignment, plan, deadline, self._enter)

    def _setup(self, assignment: Assignment, plan: SetupPlan) -> Setup:
        from .setup.command import Setup

        return Setup(self._api, assignment, plan, self._environment, self._memory, self._proxy.note)

    def _reuse_setup(self, assignment: Assignment, repository: Repository | None, deadline: float) -> list[str]:
        """Restores or reruns the project's setup, and gives the folders that go in front of PATH."""
        if not ((plan := assignment["setup"]) and repository):
            return []
        setup = self._setup(assignment, plan)
        setup.reuse(repository, deadline)
        if setup.has_run and self._preloaded:
            # All processes were killed when the setup command ended, so start the preloaded harness again.
            self._preloaded = Process(assignment["command"], self._environment)
        return setup.search_path()

    def _enter(self, assignment: Assignment, repository: Repository | None, deadline: float) -> dict[str, str]:
        """Sets the project up, changes to the folder in which the command starts, and gives its environment."""
        installed = self._reuse_setup(assignment, repository, deadline)
        self._is_set_up = True
        network = assignment["network"]
        environment = {
            **self._environment,
            **(self._proxy.environment(network, is_open=network["is_open"]) if network else {}),
            **assignment["environment"],
            "PWD": workspace.enter(assignment["folder"]),
        }
        environment["PATH"] = ":".join([*installed, environment["PATH"]])
        if model := assignment["model"]:
            url = self._api.url
            origin = Relay(url).origin if url.startswith("unix:") else url.rstrip("/")
            environment.update(gateway_environment(model["api"], origin, model["key"]))
            environment.update(BRANCHYARD_MODEL=model["name"], BRANCHYARD_MODEL_API=model["api"])
        return environment

    def _run_harness(self, assignment: Assignment, repository: Repository | None, deadline: float) -> int:
        environment = self._enter(assignment, repository, deadline)
        if repository is None:
            harness = self._start_harness(assignment, environment)
            return harness.supervise(self._on_output, self._on_error, deadline, self._memory)
        # Imported late, to keep the start fast for sandboxes that have no repository.
        from .saving import Saver

        with Saver(self._api, repository.current_patch, self._note):
            harness = self._start_harness(assignment, environment)
            threading.Thread(target=self._stop_when_told, args=[harness], daemon=True).start()
            return harness.supervise(self._on_output, self._on_error, deadline, self._memory)

    def _start_harness(self, assignment: Assignment, environment: dict[str, str]) -> Process:
        environment = {**environment, "BRANCHYARD_ERROR": ERROR_FILE}
        environment["BRANCHYARD_INSTRUCTIONS"] = instructions.write(assignment["folder"])
        if self._preloaded:
            self._preloaded.close_input(json.dumps(environment).encode() + b"\n")
            return self._preloaded
        harness = Process(assignment["command"], environment)
        harness.close_input()
        return harness

    def _stop_when_told(self, harness: Process) -> None:
        """A task that is cancelled or out of budget is stopped from inside, so that all its changes come back."""
        time.sleep(QUICK_TASK_SECONDS)
        api = self._api.for_another_thread()
        while not harness.has_ended:
            if api.post("stop", {}):
                harness.kill()
                return

    def _on_output(self, text: bytes) -> None:
        self._output.add(text)
        self._log.add(text)
        self._proxy.notice_offline(text)

    def _on_error(self, text: bytes) -> None:
        self._errors.add(text)
        self._log.add(text)
        self._proxy.notice_offline(text)

    def _note(self, message: str) -> None:
        self._log.add(f"[{message}]\n".encode())

    def _explain(self, exit_code: int) -> str:
        if exit_code > 0:
            errors = self._errors.end(ERROR_BYTES)
            if "module specification for 'branchyard.harnesses.agent'" in errors:
                return "The built-in agent needs an image based on Branchyard's; change the seat's image or harness."
            return errors if errors.strip() else f"The harness exited with status {exit_code}."
        hint = " It may have run out of memory." if exit_code == -signal.SIGKILL else ""
        ending = f"The harness was ended by signal {-exit_code} ({signal.strsignal(-exit_code)}).{hint}"
        return self._errors.end(ERROR_BYTES - len(ending)) + ending


def _stated_failure(exit_code: int) -> Failure | None:
    try:
        descriptor = os.open(ERROR_FILE, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        with open(descriptor, encoding="utf-8", errors="replace") as file:
            message = file.read(ERROR_BYTES).replace("\0", "\ufffd").strip()
    except OSError:
        return None
    # 127 is the shell's status for a command that was not found.
    return Failure("harness_missing" if exit_code == 127 else "exit_status", message) if message else None


def _fail(report: Report, failure: Failure) -> None:
    error = Excerpt(ERROR_BYTES)
    error.add("\n".join(filter(None, [report["error"], failure.message])).encode())
    report["error"], report["artifacts"] = error.text(), []
    if report["state"] == "completed":
        report["state"] = "timed_out" if failure.reason == "timed_out" else "failed"
        report["reason"] = failure.reason
