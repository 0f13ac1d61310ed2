"""What comes before a start and spends no tokens: the setup, unless it is cached, and then the baseline."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from branchyard.client.seat import Client
from branchyard.contract.arguments import StartGroup, StartTask
from branchyard.contract.values.fields import parse
from branchyard.contract.views import TaskDetail
from branchyard.errors import Conflict, Invalid
from branchyard.person.baselines import baseline_of, lacks_in, refuse_if_lacking
from branchyard.toolchains.diagnosis import Lack
from branchyard.toolchains.layout import Layout

LONGEST_SETUP_SECONDS = 3600
CLEANUP_SECONDS = 5

Started = TypeVar("Started")


class Preparation(ABC):
    """A subclass decides how to wait for the two tasks: a terminal can wait for ever, and an MCP call cannot."""

    def __init__(self, client: Client, request: StartGroup | StartTask, layout: Layout, how_to_skip: str) -> None:
        """`how_to_skip` tells this caller what to do about a check that cannot run."""
        self.client, self.request, self._layout, self._how_to_skip = client, request, layout, how_to_skip

    def then(self, start: Callable[[], Started], *, setup_again: bool = False) -> Started:
        """By the time that `start` is called, `request.baseline` names the task that ran the baseline, if any."""
        if setup_again:
            self._run_setup(self.request.original or str(self.request.snapshot))
        # The server refuses a start whose setup is not cached, so a cached one costs no further call.
        try:
            self._try_checks()
            return start()
        except Conflict as conflict:
            if conflict.details.get("reason") != "setup_needed":
                raise
            self._run_setup(str(conflict.details["snapshot"]))
        self._try_checks()
        return start()

    @abstractmethod
    def run_task(self, arguments: StartTask) -> TaskDetail:
        """Runs the setup or the baseline to its end, under a request id of its own."""

    def review_baseline(self, task: TaskDetail, lacks: list[Lack | None]) -> None:  # noqa: B027
        """Called before a check that cannot run is refused."""

    def _run_setup(self, snapshot: str) -> None:
        request = self.request
        arguments = request.model_dump(include={"request_id", "setup", "folder", "input_files"}) | {
            "prompt": "The project's setup.",
            "setup_only": True,
            "snapshot": snapshot,
            "origin": request.origin and request.origin.model_dump(exclude={"original"}),
            "timeout_seconds": min(LONGEST_SETUP_SECONDS, self.client.seat().max_timeout_seconds),
        }
        setup = self.run_task(parse(StartTask, arguments))
        if setup.state != "completed":
            error = str((setup.result or {}).get("error", "")).strip()
            raise Invalid(f"setup did not complete, so nothing was started: {error}", reason="setup_failed")

    def _try_checks(self) -> None:
        if needs_baseline(request := self.request):
            baseline = self.run_task(baseline_of(request, request.request_id))
            lacks = lacks_in(baseline, request, self._layout)
            try:
                self.review_baseline(baseline, lacks)
                refuse_if_lacking(baseline, lacks, self._how_to_skip)
            except Invalid:
                # No start will take over the baseline's slot, and the caller's next try may need it. Cancelling a
                # task that has ended only has it cleaned at once.
                self.client.cancel(baseline.id)
                self.client.task(baseline.id, wait=CLEANUP_SECONDS)
                raise
            request.baseline = baseline.id


def needs_baseline(request: StartGroup | StartTask) -> bool:
    is_itself_one = isinstance(request, StartTask) and request.checks_only
    return request.baseline is True and bool(request.checks or request.score) and not is_itself_one


def require_enough_slots(client: Client, alternatives: int) -> None:
    """Waiting would never help a group that is larger than its seat."""
    if alternatives > (slots := client.seat().max_workers):
        raise Invalid(f"the seat has {slots} slots (max_workers), too few for {alternatives} alternatives")
