"""Does one check run, and reports how it ended."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from ..excerpt import Excerpt
from ..failure import Failure
from ..memory import MemoryLimit, kernel_failure
from ..network.api_client import ApiClient, Refused
from ..network.log import Log
from ..process import Process, Sink
from ..protocol import OUTPUT_BYTES, TYPE_CHECKING, WORKSPACE
from ..workspace import Workspace
from .reports import Reports

if TYPE_CHECKING:
    from ..git.repository import Repository
    from ..messages import Assignment, CheckPlan, CheckReport

    Enter = Callable[[Assignment, "Repository | None", float], dict[str, str]]

# These give their answer on standard output. The other kinds run tests.
ANSWERING_KINDS = ("baseline_score", "score", "judge")
REPORTED_PATHS = 8
# A runner that notices its time limit this late was itself paused, as in a suspended virtual machine.
PAUSED_SECONDS = 5


class CheckJob:
    def __init__(self, api: ApiClient, log: Log, memory: MemoryLimit | None, workspace: Workspace, watch: Sink) -> None:
        """`watch` is shown all that the check prints."""
        self._watch = watch
        self._api, self._log, self._memory, self._workspace = api, log, memory, workspace
        self._printed, self._answer = Excerpt(OUTPUT_BYTES), Excerpt(OUTPUT_BYTES)

    def run(self, assignment: Assignment, plan: CheckPlan, deadline: float, enter: Enter) -> None:
        """`enter` sets the project up, changes to the folder in which the command starts, and gives its environment."""
        report: CheckReport = {
            "exit_code": None,
            "reason": None,
            "output": "",
            "seconds": 0,
            "restored": plan["restored"],
            "report_promised": False,
            "log": None,
        }
        try:
            self._run(assignment, plan, deadline, enter, report)
        except Failure as failure:
            if failure.reason == "timed_out" and report["seconds"] > plan["seconds"] + PAUSED_SECONDS:
                # The pause caused the timeout. Exit without a report, so that the check runs again in another sandbox.
                os._exit(0)
            report["reason"] = failure.reason
            self.on_error(f"\n{failure.message}\n".encode())
        has_answer = plan["kind"] in ANSWERING_KINDS and report["exit_code"] == 0
        report["output"] = (self._answer if has_answer else self._printed).text()
        report["restored"], report["log"] = report["restored"][:REPORTED_PATHS], self._log.close()
        self._api.post("verdict", report)

    def _run(
        self,
        assignment: Assignment,
        plan: CheckPlan,
        deadline: float,
        enter: Enter,
        report: CheckReport,
    ) -> None:
        only = []
        if (repository := self._workspace.lay_out(assignment)) and (tree := repository.checked):
            report["restored"] = [path.decode(errors="replace")[:1000] for path in tree.restored]
            only = [f"{WORKSPACE}/{os.fsdecode(path)}" for path in tree.sibling_tests]
        command, environment, reports = assignment["command"], enter(assignment, repository, deadline), None
        if plan["kind"] not in ANSWERING_KINDS:
            reports = Reports(command[-1], environment, plan["junit"], only)
            command, environment = [*command[:-1], reports.command], reports.environment
            report["report_promised"] = reports.promised
        started = time.monotonic()
        process = Process(command, environment)
        process.close_input()
        try:
            ends_at = min(deadline, started + plan["seconds"])
            exit_code = process.supervise(self._on_output, self.on_error, ends_at, self._memory)
        finally:
            report["seconds"] = round(time.monotonic() - started, 3)
        # Report death by signal N as 128 + N, as a shell does.
        report["exit_code"] = exit_code if exit_code >= 0 else 128 - exit_code
        if exit_code and (failure := kernel_failure()):
            raise failure
        if reports and (collected := reports.collect()):
            try:
                self._api.call("POST", "tests", collected, b"".join)
            except Refused as refusal:
                raise Failure("bad_test_report", f"The test report cannot be read: {refusal}") from None

    def _on_output(self, text: bytes) -> None:
        self._answer.add(text)
        self.on_error(text)

    def on_error(self, text: bytes) -> None:
        self._printed.add(text)
        self._log.add(text)
        self._watch(text)
