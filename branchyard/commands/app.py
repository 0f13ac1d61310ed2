"""Names every command, and turns a failure into a message and an exit status."""

import functools
import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.main import get_command

from branchyard.commands.common.wording import as_typed
from branchyard.commands.interrupts import resend_ignored_interrupts
from branchyard.errors import BranchyardError, Fenced, Invalid, Refusal, TooLarge

# Each command's module in this package, and its function or its group of commands there.
PANELS = {
    "Try alternatives": {
        "init": "init:init",
        "run": "run.command:run",
        "continue": "follow_up:follow_up",
        "list": "list:list_groups",
        "compare": "compare:compare",
        "wait": "wait:wait",
        "show": "show:show",
        "diff": "diff:diff",
        "logs": "logs:logs",
        "cancel": "cancel:cancel",
        "select": "select:select",
        "apply": "apply:apply",
        "ui": "ui:ui",
    },
    "Cost and disk": {"usage": "usage:usage", "delete": "tidying:delete", "prune": "tidying:prune"},
    "Agents": {"mcp": "mcp:mcp", "seat": "services.seat_run:app"},
    "Services": {
        "setup": "services.setup:setup",
        "doctor": "services.doctor:doctor",
        "serve": "services.processes:serve",
        "stop": "services.processes:stop",
        "api": "services.processes:api",
        "worker": "services.processes:worker",
        "migrate": "services.processes:migrate",
        "backup": "services.backups:backup",
        "restore": "services.backups:restore",
        "admin": "services.admin:app",
    },
}


def build_app(wanted: str | None = None) -> typer.Typer:
    """Loads only the `wanted` command, since loading them all is slow. An unknown name loads all, for the help."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(branchyard)
    listed = [(panel, name, place) for panel, commands in PANELS.items() for name, place in commands.items()]
    for panel, name, place in [each for each in listed if each[1] == wanted] or listed:
        module, _, attribute = place.partition(":")
        command = getattr(import_module(f"branchyard.commands.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)
    return app


@functools.cache
def command_line(wanted: str) -> Any:
    return _without_type_names(get_command(build_app(wanted)))


def _without_type_names(command: Any) -> Any:
    """Typer's help would show `<bool>` beside each flag, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _without_type_names(inner)
    return command


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("branchyard", version("branchyard"))
        raise typer.Exit


def branchyard(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Run two to four approaches to one task in disposable sandboxes, compare them and record the choice."""


def run_command() -> int:
    resend_ignored_interrupts()
    # Results are UTF-8, whatever the locale.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    # Imports make almost no garbage, so the collector is off for them, and never walks their objects afterwards.
    gc.disable()
    command = sys.argv[1] if sys.argv[1:] else ""
    program = command_line(command)
    gc.freeze()
    # A snapshot makes several objects for each file. At its usual threshold the collector would run far too often.
    gc.set_threshold(200_000)
    gc.enable()
    from pydantic_core import ValidationError

    from branchyard.commands.display.output import say

    try:
        program(prog_name="branchyard")
    except BranchyardError as error:
        say(f"branchyard: {as_typed(command, error.message)}", style="red")
        if isinstance(error, Invalid | TooLarge):
            return 2
        return 1 if isinstance(error, Refusal) else 4 if isinstance(error, Fenced) else 3
    except ValidationError as error:
        # Bad input from the person raises Invalid, so this error must come from parsing the server's answer.
        problem = error.errors()[0]
        say(
            f"branchyard: this release cannot read the server's {error.title}"
            f" ({'.'.join(map(str, problem['loc']))}: {problem['msg']}); use the same release on both sides",
            style="red",
        )
        return 3
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"branchyard: {place}{error.strerror or error}", style="red")
        return 3
    return 0
