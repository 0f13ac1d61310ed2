"""The numbered lines of one file's unified diff."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import Literal

from api.review.diffs.highlighting import Runs

HEADER = re.compile(r"@@ -(\d{1,10})(?:,\d+)? \+(\d{1,10})(?:,\d+)? @@")
LINE_CHARACTERS = 2000


@dataclass(slots=True)
class Line:
    kind: Literal["hunk", "note", "context", "added", "removed"]
    text: str
    old: int | None = None
    new: int | None = None
    # How many characters are left out of `text`.
    cut: int = 0
    runs: Runs = field(default_factory=list)
    # The stretch of `text` that differs from the line's counterpart.
    changed: range = range(0)


def lines_of(patch: Iterable[str]) -> Iterator[Line]:
    """Skips the file's header, which is all that precedes the first hunk."""
    old = new = None
    for row in patch:
        sign, text = row[:1], row[1 : 1 + LINE_CHARACTERS]
        cut = len(row) - 1 - len(text)
        if header := HEADER.match(row):
            old, new = int(header[1]), int(header[2])
            yield Line("hunk", sign + text)
        elif old is None or new is None:
            continue
        elif sign == "\\":
            yield Line("note", text.strip())
        elif sign in ("+", "-", " "):
            in_old, in_new = sign != "+", sign != "-"
            kind: Literal["context", "added", "removed"] = "added" if not in_old else "context" if in_new else "removed"
            yield Line(kind, text, old if in_old else None, new if in_new else None, cut)
            old, new = old + in_old, new + in_new


def passages(lines: list[Line]) -> Iterator[list[Line]]:
    """The stretches that are continuous source: each hunk as it was, if it loses lines, and as it is."""
    for is_header, hunk in groupby(lines, lambda line: line.kind == "hunk"):
        if not is_header:
            body = list(hunk)
            if any(line.kind == "removed" for line in body):
                yield [line for line in body if line.old is not None]
            yield [line for line in body if line.new is not None]


def side_by_side(lines: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    """Each removed line beside the added one that takes its place, and any other line beside itself."""
    for unchanged, stretch in groupby(lines, lambda line: line.kind in ("hunk", "context")):
        if unchanged:
            yield from ((line, line) for line in stretch)
            continue
        removed: list[Line] = []
        added: list[Line] = []
        side = added
        for line in stretch:
            # A note stays with the line that it follows.
            side = {"removed": removed, "added": added}.get(line.kind, side)
            side.append(line)
        yield from zip_longest(removed, added)
