"""Does in advance what the commands would otherwise do as they start or at first use.

Nothing that it loads may keep anything from the environment, since each fork gets another.
"""

from importlib import import_module

from pydantic import BaseModel
from rich.text import Text

from branchyard.commands.app import command_line
from branchyard.commands.display.output import out, table
from branchyard.commands.resident.calling import COMMANDS

IMPORTED_ON_USE = ("encodings.idna", "encodings.utf_8_sig", "encodings.utf_16_be")


def load_commands() -> None:
    for name in COMMANDS:
        # Typer builds each option's parser at first use. Resilient parsing, as for completion, runs nothing.
        for command in (program := command_line(name), program.commands[name]):
            command.make_context(name, [], resilient_parsing=True)
    for module in IMPORTED_ON_USE:
        import_module(module)
    _build(BaseModel)
    sample = table("…")
    sample.add_row(Text("…", "dim"))
    with out.capture():
        out.print(sample)


def _build(model: type[BaseModel]) -> None:
    for kind in model.__subclasses__():
        if kind.__module__.startswith("branchyard."):
            kind.model_rebuild()
        _build(kind)
