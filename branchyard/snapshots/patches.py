"""Reads which files a git patch changes, and where each one's part lies."""

import codecs
import tempfile
from collections.abc import Iterator
from typing import IO

from branchyard.contract.changes import CHANGED_FILES, ChangeCounts, ChangedFile
from branchyard.errors import Invalid, TooLarge
from branchyard.runner.git.patterns import matching
from branchyard.snapshots.manifest import shown

FILE_MARK = b"diff --git "
BINARY_MARK = b"GIT binary patch\n"
LINE_BYTES = 64 * 1024


def changed_files(patch: IO[bytes]) -> list[ChangedFile]:
    files: list[ChangedFile] = []
    heading, in_header = b"", False
    for start, line in _line_starts(patch):
        if line.startswith(FILE_MARK):
            if line == heading:  # A file that became a link, or the reverse, is deleted and then added.
                in_header = True
                continue
            if len(files) == CHANGED_FILES:
                raise TooLarge(f"more than {CHANGED_FILES:,} files changed; have .gitignore cover build output")
            if files:
                files[-1].end_byte = start
            heading, in_header = line, True
            # The two names differ only in a rename, which gives them again on lines of their own.
            names = line[len(FILE_MARK) : -1]
            files.append(ChangedFile(path=_name(names[len(names) // 2 + 1 :])[2:], start_byte=start, end_byte=start))
        elif not files:
            raise Invalid("the patch does not begin with `diff --git`")
        elif in_header:
            in_header = _read_header(files[-1], line)
        elif line.startswith(b"+"):
            files[-1].lines_added += 1
        elif line.startswith(b"-"):
            files[-1].lines_removed += 1
    if files:
        files[-1].end_byte = patch.tell()
    return files


def count(files: list[ChangedFile]) -> ChangeCounts:
    return ChangeCounts(
        files_changed=len(files),
        lines_added=sum(file.lines_added for file in files),
        lines_removed=sum(file.lines_removed for file in files),
    )


def covered(paths: list[str], patterns: list[str]) -> set[str]:
    """The paths that these .gitignore patterns cover. It runs git, so call it in a thread."""
    if not (paths and patterns):
        return set()
    with tempfile.TemporaryDirectory(prefix="branchyard-") as folder:
        return set(map(shown, matching(folder, [path.encode() for path in paths], patterns)[0]))


def mark_protected(files: list[ChangedFile], protect: list[str]) -> int:
    """Gives the number of files that were marked."""
    protected = covered([path for file in files for path in (file.path, file.old_path) if path], protect)
    for file in files:
        file.protected = file.path in protected or file.old_path in protected
    return sum(file.protected for file in files)


def _line_starts(patch: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each line's offset and beginning. A minified file's one line is never held whole."""
    position, at_start = 0, True
    while piece := patch.readline(LINE_BYTES):
        if at_start:
            yield position, piece
        position, at_start = position + len(piece), piece.endswith(b"\n")


def _read_header(file: ChangedFile, line: bytes) -> bool:
    """Records what one header line says about `file`, and gives whether more header lines may follow."""
    match line.removesuffix(b"\n").split(b" ", 2):
        case [b"new", b"file", rest]:
            file.status, file.new_mode = "edited" if file.status == "deleted" else "added", _mode(rest)
        case [b"deleted", b"file", rest]:
            file.status, file.old_mode = "deleted", _mode(rest)
        case [b"old", b"mode", rest]:
            file.old_mode = _mode(rest)
        case [b"new", b"mode", rest]:
            file.new_mode = _mode(rest)
        case [b"rename", b"from", name]:
            file.status, file.old_path = "renamed", _name(name)
        case [b"rename", b"to", name]:
            file.path = _name(name)
    file.binary |= line == BINARY_MARK
    return not line.startswith(b"@@") and line != BINARY_MARK


def _mode(words: bytes) -> str:
    return _name(words[-6:])


def _name(name: bytes) -> str:
    if name.startswith(b'"'):
        name = codecs.escape_decode(name[1:-1], "replace")[0]
    return shown(name[:4096]).replace("\0", "\ufffd")
