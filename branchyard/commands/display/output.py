"""Reports go to standard output, and progress to standard error. No text is read as markup or escapes."""

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Table
from rich.text import Text

from branchyard.printable import printable, printable_json, printable_line

out, err = Console(), Console()


def look_at_terminal() -> None:
    """A console reads its width and colours when it is made. Call this again after the streams have changed."""
    for console in (out, err):
        Console.__init__(console, markup=False, highlight=False, emoji=False, stderr=console is err)


look_at_terminal()


def cell(text: object, style: str = "") -> Text:
    return Text(printable_line(str(text)), style)


def table(*headings: str) -> Table:
    made = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        made.add_column(heading, overflow="fold")
    return made


def report(text: str = "", style: str = "") -> None:
    # Not wrapped, so that a command or a link can be copied whole.
    out.print(Text(printable(text), style), soft_wrap=True)


def say(text: str, style: str = "") -> None:
    err.print(Text(printable(text), style), soft_wrap=True)


def report_json(value: object) -> None:
    print(printable_json(to_jsonable_python(value), indent=2), flush=True)
