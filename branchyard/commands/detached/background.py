"""The process that waits for a detached run's slots, setup and baseline, and then starts its group."""

import fcntl
import signal
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid5

from pydantic import BaseModel

from branchyard.client.seat import Client
from branchyard.commands.common.wording import as_typed
from branchyard.commands.detached.queued import QueuedRun, log_path
from branchyard.commands.interrupts import resend_ignored_interrupts
from branchyard.commands.run.preparation import ShownPreparation
from branchyard.commands.run.starting import start_when_free
from branchyard.contract.arguments import StartGroup
from branchyard.contract.tools import BRANCHES_START
from branchyard.contract.values.excerpts import head
from branchyard.contract.views import Comparison
from branchyard.embedded.files import open_private, private_folder
from branchyard.errors import BranchyardError
from branchyard.home_folder import holder_in, home_folder
from branchyard.person import made_seats
from branchyard.person.session import PATIENCE_SECONDS, server_url
from branchyard.toolchains.layout import Layout

PREVIEW_BYTES = 256


class Orders(BaseModel):
    """What the background process is to do. It holds the seat's token, so it is passed in an unlinked file."""

    run: QueuedRun
    request: StartGroup
    setup_again: bool
    root: Path | None
    url: str
    socket: str | None
    token: str


def start_in_background(client: Client, request: StartGroup, layout: Layout, setup_again: bool) -> QueuedRun:
    # The server derives a group's id in the same way.
    group_id = uuid5(client.seat().id, str(request.request_id))
    private_folder(log_path(group_id).parent)
    with tempfile.TemporaryFile() as file, open(log_path(group_id), "ab", opener=open_private) as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        process = subprocess.Popen(
            [sys.executable, "-I", "-X", "utf8", "-m", __name__, str(file.fileno())],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[file.fileno(), *made_seats.held_locks()],
            start_new_session=True,
        )
        assert process.stdin is not None
        # The process does nothing until its input is closed. By then its record and its orders are written.
        with process.stdin:
            run = QueuedRun(
                id=group_id,
                created_at=datetime.now(UTC),
                server=server_url(),
                project=request.origin.project if request.origin else None,
                handoff_preview=head(request.handoff.strip(), PREVIEW_BYTES),
                pid=process.pid,
            )
            run.save()
            way = client.transport
            orders = Orders(
                run=run,
                request=request,
                setup_again=setup_again,
                root=layout.root,
                url=way.url,
                socket=way.socket,
                token=way.token,
            )
            file.write(orders.model_dump_json(exclude_unset=True).encode())
            file.seek(0)
    return run


def _carry_out(orders: Orders) -> None:
    run, request = orders.run, orders.request
    holder = holder_in(home_folder())
    client = Client(orders.url, orders.token, holder=holder, patience=PATIENCE_SECONDS, socket=orders.socket)
    started: list[Comparison] = []

    def start() -> None:
        start_when_free(client, len(request.alternatives), lambda: started.append(client.call(BRANCHES_START, request)))

    try:
        with client.hold_lease():
            preparation = ShownPreparation(client, request, Layout.of(orders.root, request.folder))
            preparation.then(start, setup_again=orders.setup_again)
    except KeyboardInterrupt:
        # `branchyard cancel` records the reason, or cancels the group if that has just started.
        pass
    except BranchyardError as error:
        run.error_code, run.error_message = error.code, as_typed("run", error.message)
        run.save()
    finally:
        if started:
            run.delete()


if __name__ == "__main__":
    resend_ignored_interrupts()
    # `branchyard cancel` sends SIGTERM, because a script's background jobs inherit an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    sys.stdin.read()
    with open(int(sys.argv[1]), "rb") as given:
        _carry_out(Orders.model_validate_json(given.read()))
