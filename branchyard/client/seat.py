"""The typed client of one seat."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict, Unpack
from uuid import UUID, uuid4

from branchyard.client import environment
from branchyard.client.leases import LeaseHolder
from branchyard.client.transport import Transport, route
from branchyard.contract import tools, views
from branchyard.contract.arguments import TaskUntil, Until
from branchyard.contract.office.housekeeping import Freed, UsageQuery, UsageReport
from branchyard.contract.office.seats import EventPage, InstallationView, SeatView
from branchyard.contract.origin import Origin
from branchyard.contract.tools import Answer, Arguments, Tool
from branchyard.errors import Invalid

Id = UUID | str
WAIT_SECONDS = 30


class StartOptions(TypedDict, total=False):
    request_id: Id
    input_files: Mapping[str, str]
    artifact_paths: Sequence[str]
    timeout_seconds: int
    snapshot: str
    folder: str
    origin: Origin
    follows: Id
    checks: Sequence[str]
    protect: Sequence[str]
    check_timeout_seconds: int
    junit: Sequence[str]
    baseline: Id | bool
    score: Mapping[str, object]
    setup: str
    network: Sequence[str]
    # For groups only.
    cross_check: bool
    first_pass: bool
    judge: bool
    max_cost_usd: float
    # Maps an alternative's name to a named agent. Alternatives that are left out use the seat's own agent.
    agents: Mapping[str, str]


class Client(LeaseHolder):
    """Every call is repeated through an outage of up to `patience` seconds, and takes effect once.

    Clients with the same `holder` share one generation, so a restarted runner keeps its running work.
    """

    @staticmethod
    def from_environment(*, holder: str | None = None, patience: float = 10) -> "Client":
        """A client of the seat and the turn that the STEADMESH_* settings name."""
        return _TurnClient(holder, patience)

    def call(self, tool: Tool[Arguments, Answer], arguments: Arguments) -> Answer:
        return self._answer(tool, **arguments.model_dump(mode="json", exclude_unset=True))

    def call_tool(self, name: str, arguments: object) -> dict[str, Any]:
        """Calls any tool, with JSON in and out. A start outside `execution()` gets an execution of its own."""
        effect = tools.TOOLS[name].effect if name in tools.TOOLS else "read"
        if effect == "start" and self.current_execution() is None:
            with self.execution():
                return self.call_tool(name, arguments)
        generation = None if effect == "read" else self.generation()
        return self.transport.call_tool(name, arguments, generation, self.current_execution())

    def start(self, handoff: str, alternatives: Mapping[str, str], **options: Unpack[StartOptions]) -> views.Comparison:
        """`alternatives` maps names to prompts, and `input_files` paths to contents."""
        listed = listed_alternatives(alternatives, options.pop("agents", {}))
        return self._answer(tools.BRANCHES_START, handoff=handoff, alternatives=listed, **_start(options))

    def compare(self, group: Id) -> views.Comparison:
        return self._answer(tools.BRANCHES_COMPARE, id=group)

    def wait(self, group: Id, until: Until = "all_terminal", timeout: float | None = None) -> views.Comparison:
        """The comparison as soon as `until` holds, or as it stands after `timeout` seconds."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            seconds = min(max(deadline - time.monotonic(), 0), WAIT_SECONDS)
            comparison = self._answer(tools.BRANCHES_WAIT, id=group, until=until, timeout_seconds=seconds)
            if comparison.has_reached(until) or time.monotonic() >= deadline:
                return comparison

    def select(self, comparison: views.Comparison, alternative: views.AlternativeView) -> views.Comparison:
        """Records the choice, unless the selection has changed since `comparison` was read."""
        return self._answer(
            tools.BRANCHES_SELECT,
            id=comparison.id,
            task_run_id=alternative.task_run_id,
            expected_revision=comparison.revision,
            expected_result_sha256=alternative.result_sha256 or "",
        )

    def group(self, group: Id) -> views.GroupDetail:
        return views.GroupDetail.model_validate(self._get("branches", group))

    def groups(self, prefix: str | None = None, page_size: int = 50) -> Iterator[views.GroupSummary]:
        """Newest first."""
        return map(views.GroupSummary.model_validate, self._pages("branches", page_size, prefix=prefix))

    def delete(self, group: Id) -> Freed:
        """Deletes the group permanently. Refused while it is still running, or while a later round needs it."""
        return self._answer(tools.BRANCHES_DELETE, id=group)

    def prune(self, older_than_seconds: int) -> Freed:
        body = {"older_than_seconds": older_than_seconds}
        return Freed.model_validate(self.transport.request("POST", route("prune"), body, generation=self.generation()))

    def usage(self, query: UsageQuery | None = None) -> UsageReport:
        return UsageReport.model_validate(self._get("usage", **(query.model_dump(mode="json") if query else {})))

    def start_task(self, prompt: str, *, checks_only: bool = False, **options: Unpack[StartOptions]) -> views.TaskView:
        return self._answer(tools.TASKS_START, prompt=prompt, checks_only=checks_only, **_start(options))

    def task(self, task: Id, wait: float | None = None, until: TaskUntil = "cleaned") -> views.TaskDetail:
        """The task with its request and whole result. First waits up to `wait` seconds for `until` to hold."""
        return views.TaskDetail.model_validate(self._get("task-runs", task, wait=wait, until=until if wait else None))

    def tasks(self, page_size: int = 50) -> Iterator[views.TaskSummary]:
        """Newest first."""
        return map(views.TaskSummary.model_validate, self._pages("task-runs", page_size))

    def log(self, task: Id, offset: int = 0) -> views.LogPage:
        return views.LogPage.model_validate(self._get("task-runs", task, "log", offset=offset))

    def check_output(self, task: Id) -> str:
        """All that the task's checks have printed, with the failing tests first."""
        pages, offset = [], 0
        while (page := views.LogPage.model_validate(self._get("task-runs", task, "checks", offset=offset))).text:
            pages.append(page.text)
            offset = page.next_offset
        return "".join(pages)

    def cancel(self, task: Id) -> views.CancelRequested:
        return self._answer(tools.TASKS_CANCEL, id=task)

    def cancel_keeping_changes(self, tasks: Sequence[Id]) -> None:
        """Gives their runners up to ten seconds to hand in their changes. `cancel` keeps only the last save."""
        self.transport.request("POST", route("task-runs", "cancel"), {"ids": list(tasks)}, generation=self.generation())

    def events(self, after: int = 0, wait: float = 0) -> EventPage:
        return EventPage.model_validate(self._get("events", after=after, wait=wait))

    def seat(self) -> SeatView:
        return SeatView.model_validate(self._get("seat"))

    def installation(self) -> InstallationView:
        return InstallationView.model_validate(self._get("installation"))

    def _answer(self, tool: Tool[Any, Answer], **arguments: object) -> Answer:
        return tool.answer.model_validate(self.call_tool(tool.name, arguments))

    def _get(self, *parts: object, **query: object) -> Any:
        return self.transport.request("GET", route(*parts, **query))

    def _pages(self, collection: str, page_size: int, **query: object) -> Iterator[Any]:
        cursor = None
        while True:
            page = self._get(collection, limit=page_size, cursor=cursor, **query)
            yield from page[collection.replace("-", "_")]
            if not (cursor := page["next_cursor"]):
                return


class _TurnClient(Client):
    def __init__(self, holder: str | None, patience: float) -> None:
        self._turn = environment.Turn(patience)
        super().__init__(self.transport.url, self.transport.token, holder=holder, patience=patience)

    @property
    def transport(self) -> Transport:
        return self._turn.transport()

    def generation(self) -> int:
        return environment.generation() or super().generation()

    def current_execution(self) -> Id | None:
        return super().current_execution() or environment.execution()


def listed_alternatives(prompts: Mapping[str, str], agents: Mapping[str, str]) -> list[dict[str, str]]:
    if strays := agents.keys() - prompts.keys():
        raise Invalid(f"agents: {min(strays)!r} is not an alternative; map alternatives' names to agents")
    listed = [{"name": name, "prompt": prompt} for name, prompt in prompts.items()]
    return [each | {"agent": agents[each["name"]]} if each["name"] in agents else each for each in listed]


def _start(options: StartOptions) -> dict[str, Any]:
    files = [{"path": path, "content": content} for path, content in options.get("input_files", {}).items()]
    return {"request_id": uuid4(), **options, "input_files": files}
