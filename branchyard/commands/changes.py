"""`branchyard diff` and `branchyard apply`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from branchyard.client.seat import Client
from branchyard.client.transport import route
from branchyard.commands import options
from branchyard.commands.embedded_session import open_session
from branchyard.commands.output import cell, out, report, report_json, say, table
from branchyard.commands.session import alternative_named
from branchyard.contract.changes import ChangedFile, ChangedFiles
from branchyard.contract.local_tools import Applied
from branchyard.errors import Invalid
from branchyard.printable import printable
from branchyard.repository.applying import apply_result
from branchyard.repository.failures import explained
from branchyard.repository.patches import BINARY_MARK, FILE_MARK
from branchyard.repository.plan import first_and_last
from branchyard.repository.rounds import selected_result

LINE_COLOURS = {b"+": "green", b"-": "red", b"@": "cyan"}


def diff(
    group: options.Group,
    name: options.Name,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]", help="Show the way from NAME to this one.")] = None,
    stat: Annotated[bool, typer.Option("--stat", help="List the files instead.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show what an alternative changed. Into a file or a pipe, it is the exact patch, which `git apply` takes."""
    client, comparison = open_session().find_group(group)
    task = alternative_named(comparison, name).task_run_id
    other_task = alternative_named(comparison, other).task_run_id if other else None
    changes = _changed_files(client, task, other_task)
    if stat and not as_json:
        _show_files(changes)
    else:
        with tempfile.TemporaryFile() as patch:
            client.transport.request("GET", route("task-runs", task, "patch", other=other_task), into=patch)
            patch.seek(0)
            if as_json:
                text = patch.read().decode(errors="replace")
                report_json(changes.model_dump(exclude={"next_offset"}) | {"patch": text})
            elif sys.stdout.isatty():
                _show_patch(patch)
            else:
                shutil.copyfileobj(patch, sys.stdout.buffer)
    if not changes.files:
        say("They are identical." if other else "It changed nothing.")
    if protected := [file.path for file in changes.files if file.protected]:
        say(f"Protected, and so restored for the checks: {', '.join(protected[:20])}", "yellow")


def apply(
    group: options.Group,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="The working tree. By default, this one.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Commit to this new branch, and leave your files alone.")
    ] = None,
    patch: Annotated[bool, typer.Option("--patch", help="Only print all rounds as one patch for `git apply`.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write the selected result into a working tree, merged with your edits since. On a conflict, change nothing."""
    if patch and (to or dry_run or branch or as_json):
        raise Invalid("--patch only prints; leave the other options out")
    session = open_session()
    client, comparison = session.find_group(group)
    with explained(), selected_result(client, comparison) as result:
        if patch:
            blocks = result.objects.patch(*first_and_last(result.objects, result.histories(session.clients())))
            if sys.stdout.isatty():
                _show_patch(b"".join(blocks).splitlines(keepends=True))
            else:
                sys.stdout.buffer.writelines(blocks)
            return
        applied = apply_result(result, session.clients(), to, dry_run=dry_run, branch=branch)
    if as_json:
        report_json(applied)
    else:
        _show_applied(applied)
    if (changes := result.task.changes) and changes.protected_touched:
        say("This result changes protected files, and the checks ran without those changes.", "yellow")


def _changed_files(client: Client, task: object, other: object) -> ChangedFiles:
    files: list[ChangedFile] = []
    while True:
        path = route("task-runs", task, "changes", other=other, offset=len(files), limit=1000)
        page = ChangedFiles.model_validate(client.transport.request("GET", path))
        files += page.files
        if page.next_offset is None:
            return page.model_copy(update={"files": files})


def _show_files(changes: ChangedFiles) -> None:
    listing = table("change", "lines", "file")
    for file in changes.files:
        lines = "binary" if file.binary else f"+{file.lines_added} -{file.lines_removed}"
        path = f"{file.old_path} -> {file.path}" if file.old_path else file.path
        listing.add_row(file.status, lines, cell(path, "yellow" if file.protected else ""))
    if changes.files:
        out.print(listing)


def _show_patch(lines: Iterable[bytes]) -> None:
    in_binary = False
    for line in lines:
        is_heading = line.startswith(FILE_MARK)
        if in_binary and not is_heading:
            continue
        in_binary = line == BINARY_MARK
        text = "[binary data left out]" if in_binary else printable(line.removesuffix(b"\n").decode(errors="replace"))
        styled = typer.style(text, fg=LINE_COLOURS.get(line[:1]), bold=is_heading)
        print(text if out.no_color else styled)


def _show_applied(applied: Applied) -> None:
    for file in applied.files:
        leaves = file.link_to and os.path.normpath(Path(file.path).parent / file.link_to).startswith(("/", ".."))
        note = f" (a link that leads out of the tree, to {file.link_to})" if leaves else ""
        out.print(cell(f"{file.action}: {file.path}{note}", "yellow" if leaves else ""), soft_wrap=True)
    place = f"the branch {applied.branch}" if applied.branch else applied.folder
    if applied.dry_run:
        report(f"{applied.name} applies cleanly to {place}. Nothing was written.")
    elif applied.files or applied.branch:
        report(f"Applied {applied.name} to {place}.", "green")
    else:
        report(f"Nothing to do: {place} has all that {applied.name} changed.")
