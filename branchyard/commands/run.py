"""`branchyard run`: starts a group, follows it and prints the comparison."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

import typer

from branchyard.client.seat import Client
from branchyard.commands import options
from branchyard.commands.comparison import short_id, show_comparison
from branchyard.commands.embedded_session import open_session
from branchyard.commands.groups import cancel_alternatives, exit_status
from branchyard.commands.output import say
from branchyard.commands.progress import follow
from branchyard.commands.run_request import alternatives_from, input_files_from
from branchyard.commands.session import SeatChoice
from branchyard.contract.arguments import StartGroup
from branchyard.contract.fields import KIB, parse
from branchyard.contract.tools import BRANCHES_START
from branchyard.contract.views import Comparison
from branchyard.errors import Conflict, Invalid

INTERRUPTED = 130


def run(
    handoff: Annotated[str, typer.Argument(metavar="HANDOFF", help="The task, for every worker. - reads it in.")],
    tries: Annotated[
        list[str] | None, typer.Option("--try", metavar="NAME=PROMPT", help="One approach. Give two to four.")
    ] = None,
    attempts: Annotated[
        int | None,
        typer.Option("-n", min=1, max=4, metavar="N", help="N built-in approaches (3), or N attempts at each --try."),
    ] = None,
    files: Annotated[
        list[Path] | None, typer.Option("--file", metavar="PATH", help="A text file or a folder for each workspace.")
    ] = None,
    artifacts: Annotated[
        list[str] | None, typer.Option("--artifact", metavar="PATH", help="A file to bring back.")
    ] = None,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 90s or 1h. 10m by default.")] = None,
    seat: options.Seat = None,
    harness: options.Harness = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    detach: Annotated[bool, typer.Option("--detach", help="Return as soon as the group has started.")] = False,
    as_json: options.Json = False,
) -> None:
    """Try several approaches to one task, and compare them. Ctrl-C cancels; a closed terminal does not."""
    if handoff == "-":
        handoff = options.read_text(Path("-"), 8 * KIB)
    arguments: dict[str, Any] = {
        "request_id": uuid4(),
        "handoff": handoff,
        "alternatives": alternatives_from(tries or [], attempts, None),
        "input_files": input_files_from(files or []),
        "artifact_paths": [str(Path(path)) for path in artifacts or []],
        "timeout_seconds": options.seconds_in(timeout) if timeout else None,
    }
    # Before the services start, so that a mistake costs no wait.
    parse(StartGroup, arguments)
    client = open_session().client_for(SeatChoice(seat, harness, model, base_url))
    if not tries and client.seat().harness == "shell":
        arguments["alternatives"] = alternatives_from([], attempts, handoff)
    raise typer.Exit(_carry_out(client, parse(StartGroup, arguments), detach, as_json))


def _carry_out(client: Client, request: StartGroup, detach: bool, as_json: bool) -> int:
    comparison = None
    try:
        with client.hold_lease():
            for attempt in count():
                # An interrupt must not fall between the start and our knowing what to cancel.
                with _interrupt_held_back():
                    comparison = _start_if_room(client, request)
                if comparison:
                    break
                if attempt == 0:
                    say("Waiting for earlier work to free the seat's slots. `branchyard list` shows it.")
                time.sleep(min(0.05 * (attempt + 1), 1))
            assert comparison
            if not detach:
                say(f"Started group {short_id(comparison.id)}.", "dim")
                comparison = follow(client, comparison)
    except KeyboardInterrupt:
        if comparison:
            say("Cancelling.")
            show_comparison(client, cancel_alternatives(client, comparison, comparison.alternatives), as_json)
        return INTERRUPTED
    show_comparison(client, comparison, as_json)
    return 0 if detach else exit_status(comparison)


def _start_if_room(client: Client, request: StartGroup) -> Comparison | None:
    try:
        return client.call(BRANCHES_START, request)
    except Conflict as conflict:
        if conflict.details.get("reason") != "slots_full":
            raise
    if len(request.alternatives) > (slots := client.seat().max_workers):
        raise Invalid(f"the seat has {slots} slots (max_workers), too few for {len(request.alternatives)} alternatives")
    return None


@contextmanager
def _interrupt_held_back() -> Iterator[None]:
    interrupts: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if interrupts:
        signal.raise_signal(signal.SIGINT)
