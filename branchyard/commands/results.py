"""The commands that print what an alternative wrote: its result and its log."""

import sys
import time
from typing import Annotated

import typer

from branchyard.client.seat import Client
from branchyard.commands import options
from branchyard.commands.comparison import state_of
from branchyard.commands.embedded_session import open_session
from branchyard.commands.output import report, report_json
from branchyard.commands.session import alternative_named, alternatives_named
from branchyard.contract.views import AlternativeView
from branchyard.errors import NotFound
from branchyard.printable import printable, printable_line

FOLLOW_SECONDS = 0.25


def show(
    group: options.Group,
    name: options.Name,
    artifact: Annotated[
        str | None, typer.Option(metavar="PATH", help="Print only this file; byte for byte, unless to a terminal.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print an alternative's whole output, error, checks and artifacts."""
    client, comparison = open_session().find_group(group)
    alternative = alternative_named(comparison, name)
    task = client.task(alternative.task_run_id)
    result = task.result or {}
    files = {file["path"]: file["content"] for file in result.get("artifacts", [])}
    if artifact is not None and artifact not in files:
        raise NotFound(f"{alternative.name} has no artifact {artifact!r}; it has {', '.join(files) or 'none'}")
    if as_json:
        report_json(task if artifact is None else {"path": artifact, "content": files[artifact]})
    elif artifact is not None:
        sys.stdout.buffer.write((printable(files[artifact]) if sys.stdout.isatty() else files[artifact]).encode())
    else:
        report(printable_line(f"{alternative.name}: {state_of(alternative)}"), "bold")
        sections = [(part, result[part]) for part in ("output", "error") if result.get(part)]
        if task.checks:
            sections.append(("checks", _check_output(client, task.id)))
        for heading, text in [*sections, *files.items()]:
            report(f"\n── {printable_line(heading)}", "dim")
            print(printable(text).removesuffix("\n"), flush=True)


def logs(
    group: options.Group,
    name: options.NameOrAll = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until it has ended.")] = False,
    as_json: options.Json = False,
) -> None:
    """Print what the workers have done so far."""
    client, comparison = open_session().find_group(group)
    readers = [_LogReader(client, alternative) for alternative in alternatives_named(comparison, name)]
    if as_json:
        if follow:
            client.wait(comparison.id)
        report_json({reader.name: reader.read(whole_lines=False) for reader in readers})
        return
    width = max(len(printable_line(reader.name)) for reader in readers)
    while True:
        for reader in readers:
            label = "" if name else f"{printable_line(reader.name):{width}} | "
            if text := printable(reader.read(whole_lines=follow)):
                print(label + text.removesuffix("\n").replace("\n", "\n" + label), flush=True)
        readers = [reader for reader in readers if follow and not reader.ended]
        if not readers:
            return
        time.sleep(FOLLOW_SECONDS)


class _LogReader:
    def __init__(self, client: Client, alternative: AlternativeView) -> None:
        self._client, self._task = client, alternative.task_run_id
        self._offset, self._unfinished_line = 0, ""
        self.name, self.ended = alternative.name, False

    def read(self, whole_lines: bool) -> str:
        """What is new since the last call."""
        pieces = [self._unfinished_line]
        while True:
            page = self._client.log(self._task, self._offset)
            pieces.append(page.text)
            self._offset, self.ended = page.next_offset, page.ended
            if page.next_offset >= page.size:
                break
        text = "".join(pieces)
        end = text.rfind("\n") + 1 if whole_lines and not self.ended else len(text)
        self._unfinished_line = text[end:]
        return text[:end]


def _check_output(client: Client, task_id: object) -> str:
    text, offset = "", 0
    while offset is not None:
        page = client.call_tool("tasks.get", {"id": task_id, "part": "checks", "offset": offset})
        text, offset = text + page["content"], page["next_offset"]
    return text
