"""Lays out what a task starts from."""

from __future__ import annotations

import os

from .failure import Failure
from .globs import is_protected
from .protocol import HANDOFF_FILE, HOME, PROMPT_FILE, WORKSPACE, Assignment


def prepare() -> None:
    os.umask(0o022)
    os.makedirs(HOME, exist_ok=True)
    os.makedirs(os.path.dirname(PROMPT_FILE), exist_ok=True)
    os.chdir(WORKSPACE)


def lay_out(assignment: Assignment) -> None:
    _write(HANDOFF_FILE, assignment["handoff"])
    _write(PROMPT_FILE, assignment["prompt"])
    results = [
        f for f in assignment["result_artifacts"] if not is_protected(f["path"], assignment["protect"])
    ]
    for file in assignment["input_files"] + results:
        _write(f"{WORKSPACE}/{file['path']}", file["content"])


def _write(path: str, content: str) -> None:
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content.encode())
    except OSError as error:
        raise Failure("bad_workspace", f"Cannot write {path}: {error.strerror}.") from None
