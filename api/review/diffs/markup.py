"""Turns lines into HTML. The text always comes from the line: the lexer only says where styles begin."""

import asyncio
import re
from collections.abc import Iterable
from itertools import takewhile

from markupsafe import Markup, escape

from api.review.diffs.highlighting import Runs, highlight
from api.review.diffs.hunks import Line, passages, side_by_side
from branchyard.printable import spelt_out

WORDS = re.compile(r"\w+|\W")


async def decorate(files: list[tuple[str, list[Line]]]) -> None:
    """Gives the lines of each (path, lines) their styles, and marks what changed within them."""
    sources = [(path, passage) for path, lines in files for passage in passages(lines)]
    texts = [(path, "".join(f"{line.text}\n" for line in passage)) for path, passage in sources]
    highlighted = await highlight(texts)

    def apply() -> None:
        for (_, passage), runs in zip(sources, highlighted, strict=True):
            _share_out(runs, passage)
        for _, lines in files:
            for old, new in side_by_side(lines):
                if old and new and (old.kind, new.kind) == ("removed", "added"):
                    _mark_change(old, new)

    await asyncio.to_thread(apply)


def _share_out(runs: Runs, passage: list[Line]) -> None:
    remaining, length, style = iter(runs), 0, ""
    for line in passage:
        line.runs, room = [], len(line.text) + len("\n")
        while room:
            if not length:
                length, style = next(remaining, (room, ""))
            taken = min(length, room)
            line.runs.append((taken, style))
            length, room = length - taken, room - taken


def _mark_change(old: Line, new: Line) -> None:
    before, after = WORDS.findall(old.text), WORDS.findall(new.text)
    start = _shared_start(before, after)
    end = _shared_start(reversed(before[len(start) :]), reversed(after[len(start) :]))
    lead, trail = "".join(start), "".join(end)
    # Between lines that have little in common, a mark is only noise.
    if 3 * len((lead + trail).strip()) >= min(len(old.text.strip()), len(new.text.strip())):
        for line in (old, new):
            line.changed = range(len(lead), len(line.text) - len(trail))


def _shared_start(ours: Iterable[str], theirs: Iterable[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))]


def rows_html(rows: list[Line] | list[tuple[Line | None, Line | None]]) -> Markup:
    """Built here and not in a template, which takes several times as long over thousands of lines."""
    return Markup("".join(f'<div class="row">{_cells(row)}</div>' for row in rows))


def _cells(row: Line | tuple[Line | None, Line | None]) -> str:
    old, new = (row, row) if isinstance(row, Line) else row
    if old and old.kind == "hunk":
        return _code(old)
    old_number, new_number = _number(old, old.old if old else None), _number(new, new.new if new else None)
    return old_number + ("" if old is row else _code(old)) + new_number + _code(new)


def _number(line: Line | None, number: int | None) -> str:
    return f'<i class="{line.kind if line else "absent"}">{number or ""}</i>'


def _code(line: Line | None) -> str:
    if line is None:
        return '<code class="absent"></code>'
    text, start, stop = line.text.removesuffix("\r"), line.changed.start, line.changed.stop
    if line.changed:
        before, within, after = (_styled(text, line.runs, *part) for part in ((0, start), (start, stop), (stop, None)))
        styled = f"{before}<mark>{within}</mark>{after}"
    else:
        styled = _styled(text, line.runs, 0, None)
    if text != line.text:
        styled += '<span class="aside">\\r</span>'
    if line.cut:
        styled += f'<span class="aside"> … {line.cut:,} more characters are in the patch</span>'
    return f'<code class="{line.kind}">{styled}</code>'


def _styled(text: str, runs: Runs, start: int, stop: int | None) -> str:
    parts, at, text = [], 0, text[:stop]
    for length, style in runs or [(len(text), "")]:
        if piece := text[max(at, start) : at + length]:
            safe = escape(spelt_out(piece))
            parts.append(f'<span class="{escape(style)}">{safe}</span>' if style else safe)
        at += length
    return "".join(parts)
