"""The setup and the baseline at a terminal: waits for a slot, shows what happens, and cancels on Ctrl-C."""

from uuid import uuid4

from branchyard.client.seat import Client
from branchyard.commands.display.output import say
from branchyard.commands.run import baseline, setup
from branchyard.commands.run.starting import start_when_free
from branchyard.contract.arguments import StartGroup, StartTask
from branchyard.contract.tools import TASKS_START
from branchyard.contract.views import TaskDetail, TaskView
from branchyard.person.baselines import wait_for
from branchyard.person.preparation import Preparation
from branchyard.person.session import server_url
from branchyard.toolchains.diagnosis import Lack
from branchyard.toolchains.layout import Layout

HOW_TO_SKIP = "If the task itself is to make what is missing, add --no-baseline."
ON_A_SERVER = "On a server, programs come from the seat's image or folders, which its admin sets."


class ShownPreparation(Preparation):
    def __init__(
        self, client: Client, request: StartGroup | StartTask, layout: Layout, how_to_skip: str = HOW_TO_SKIP
    ) -> None:
        super().__init__(client, request, layout, f"{ON_A_SERVER}\n{how_to_skip}" if server_url() else how_to_skip)

    def run_task(self, arguments: StartTask) -> TaskDetail:
        client, arguments.request_id = self.client, uuid4()
        started: list[TaskView] = []
        try:
            start_when_free(client, 1, lambda: started.append(client.call(TASKS_START, arguments)))
            if arguments.setup_only:
                say(f"Setting up: {arguments.setup}")
                setup.show_log(client, started[0].id)
            else:
                say("Trying the checks before any change.", "dim")
            task = wait_for(client, started[0].id, arguments)
        except KeyboardInterrupt:
            for each in started:
                client.cancel(each.id)
            raise
        assert task is not None
        if arguments.setup_only and task.state == "completed":
            setup.tell_success(task)
        return task

    def review_baseline(self, task: TaskDetail, lacks: list[Lack | None]) -> None:
        baseline.review(task, lacks, self.request)
