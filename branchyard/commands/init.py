"""`branchyard init`: writes a project's settings file, and tries it."""

import json
import re
from pathlib import Path
from typing import Annotated
from uuid import uuid4

import typer

from branchyard.commands.common import options
from branchyard.commands.display.output import report, say
from branchyard.commands.run import repository
from branchyard.commands.run.preparation import ShownPreparation
from branchyard.commands.run.project import SETTINGS_FILE, read_project
from branchyard.commands.run.seat import ToolOptions, seat_for
from branchyard.commands.run.source import Source
from branchyard.contract.arguments import StartTask
from branchyard.contract.values.fields import parse
from branchyard.errors import Invalid
from branchyard.person.baselines import commands_of
from branchyard.person.embedded_session import open_session
from branchyard.person.session import SeatChoice, server_url
from branchyard.toolchains.layout import Layout
from branchyard.toolchains.suggesting import suggest
from branchyard.worktree.failures import explained
from branchyard.worktree.reading import folder_in, root_of

OTHER_SETTINGS = """
# harness = "claude-code"
# model = "anthropic:NAME"
# timeout = "20m"
# resources = { memory_mib = 4096, disk_mib = 4096 }
"""


@explained()
def init(
    place: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project's folder, in a git repository.")] = Path(),
    checks: Annotated[
        list[str] | None, typer.Option("--check", metavar="COMMAND", help="In place of the usual test command.")
    ] = None,
    trust: options.Trust = False,
) -> None:
    """Write a branchyard.toml for this project, and try its checks in a sandbox. One that exists is only tried."""
    root = root_of(place)
    layout = Layout.of(root, folder := folder_in(root, place))
    path = layout.start / SETTINGS_FILE
    if is_new := not (path.exists() or path.is_symlink()):
        text = _settings_for(layout, checks or [])
        path.write_text(text, encoding="utf-8")
        say(f"Wrote {path}:")
        report(text)
    elif checks:
        raise Invalid(f"{path} exists; add the check there, or delete the file first")
    else:
        say(f"{path} exists, and stays as it is.")
    project = read_project(root, folder, trust=trust or is_new)
    if not project.checks:
        raise Invalid(f'{path} has no checks to try; add a line such as checks = ["make test"]')
    _try(Source(root, folder, project, [], None, None), layout)
    say('The checks run in a sandbox. Next: branchyard run "THE TASK"')


def _try(source: Source, layout: Layout) -> None:
    project = source.project
    arguments = {"request_id": uuid4(), "prompt": "The checks.", "folder": source.folder}
    arguments |= project.model_dump(include={"checks", "protect", "junit", "setup", "network"})
    # The checks need no model.
    choice = SeatChoice(None if server_url() else "shell", needs_network=bool(project.setup or project.network))
    tools = ToolOptions([], [], installed=not project.setup, offline=not choice.needs_network)
    commands = commands_of(parse(StartTask, arguments))
    client = open_session().client_for(seat_for(choice, layout, project, commands, tools))
    request = parse(StartTask, arguments | repository.send(client, source, repository.begin_reading(source)))
    with client.hold_lease():
        how_to_skip = f"Then `branchyard init` tries {SETTINGS_FILE} again."
        ShownPreparation(client, request, layout, how_to_skip).then(start=lambda: None)


def _settings_for(layout: Layout, checks: list[str]) -> str:
    suggestion = suggest(layout)
    if not (checks := checks or suggestion.checks):
        raise Invalid(f"found no usual way to test {layout.start}; name yours, as in --check 'make test'")
    setup = f"setup = {_toml(suggestion.setup)}\n" if suggestion.setup else ""
    return f"{setup}checks = {_toml(checks)}\n{OTHER_SETTINGS}"


def _toml(value: str | list[str]) -> str:
    """JSON's strings and lists are TOML's too, except that TOML has no raw DEL."""
    return re.sub("\x7f", r"\\u007f", json.dumps(value, ensure_ascii=False))
