"""The setup and the baseline for a caller who cannot wait long, and repeats the call until they have ended."""

from uuid import uuid5

from branchyard.client.seat import Client
from branchyard.contract.arguments import StartGroup, StartTask
from branchyard.contract.tools import TASKS_START
from branchyard.contract.views import TaskDetail
from branchyard.errors import Conflict
from branchyard.person.baselines import wait_for
from branchyard.person.preparation import Preparation
from branchyard.toolchains.layout import Layout

STILL_RUNNING = {
    "setup_running": "the setup command is still running",
    "baseline_running": "the checks are still being tried on the untouched inputs, and no worker has started yet",
}


class RetriedPreparation(Preparation):
    def __init__(
        self,
        client: Client,
        request: StartGroup | StartTask,
        layout: Layout,
        how_to_skip: str,
        until: float,
        failed: int,
    ) -> None:
        """It waits until the monotonic clock reaches `until`. `failed` counts this request's failed preparations."""
        super().__init__(client, request, layout, how_to_skip)
        self._until, self._failed = until, failed

    def run_task(self, arguments: StartTask) -> TaskDetail:
        # A repeated call gets the same request id, and so finds the same task. After a failure it gets a new one.
        arguments.request_id = uuid5(self.request.request_id, f"{self._failed} {arguments.model_dump_json()}")
        started = self.client.call(TASKS_START, arguments)
        if task := wait_for(self.client, started.id, arguments, self._until):
            return task
        reason = "setup_running" if arguments.setup_only else "baseline_running"
        message = f"{STILL_RUNNING[reason]}; send the same arguments again to go on waiting"
        raise Conflict(message, reason=reason, task_run_id=str(started.id))
