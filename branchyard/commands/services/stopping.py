"""Ends the work in local sandboxes before the services stop, keeping its changes, and says what that was."""

import threading
from contextlib import suppress

from branchyard.client.transport import Transport, route
from branchyard.commands.detached.queued import queued_runs
from branchyard.commands.display.comparison import short_id
from branchyard.commands.display.output import say
from branchyard.contract.cancelling import StoppedTask, StoppedWork
from branchyard.embedded.home import Home
from branchyard.errors import BranchyardError

# The API gives runners ten seconds. One that is stuck must not keep the services from stopping.
PATIENCE_SECONDS = 20
# A queued run needs only a call or two to end, unless the API is stuck.
QUEUED_PATIENCE_SECONDS = 5


def stop_work(home: Home) -> None:
    # Cancel queued runs first. Otherwise they would start in the slots that the cancelled tasks give up.
    for run in queued_runs():
        if run.server is None and run.is_waiting():
            run.cancel(QUEUED_PATIENCE_SECONDS)
            say(f"Cancelled group {short_id(run.id)}, which was queued.")
    # Pods outlive the services, so their tasks are left to go on.
    if not home.has_jails():
        return
    if (stopped := _ask_api(home)) is None:
        say("The API could not end the running tasks, if there are any. They keep the changes that they last saved.")
        return
    for task in stopped.tasks:
        say(_line_for(task))
    if stopped.still_checking:
        say("Unfinished checks will run again when the services next start.")


def _ask_api(home: Home) -> StoppedWork | None:
    answers: list[StoppedWork] = []

    def ask() -> None:
        with suppress(BranchyardError):
            api = Transport("http://localhost", home.admin_token(), patience=1, socket=str(home.api_socket))
            answers.append(StoppedWork.model_validate(api.request("POST", route("admin", "stop-work"))))

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(PATIENCE_SECONDS)
    return answers[0] if answers else None


def _line_for(task: StoppedTask) -> str:
    what = f"{task.name} of group {short_id(task.group_id)}" if task.group_id else f"task {task.id}"
    if not task.files_changed:
        return f"Cancelled {what}."
    return f"Cancelled {what}, and kept its changes to {task.files_changed} file{'s' * (task.files_changed != 1)}."
