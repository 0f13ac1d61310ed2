"""The snapshot from which `run` starts, and what it tells the person about it."""

from functools import partial
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from branchyard.client.seat import Client
from branchyard.commands.display.output import say
from branchyard.commands.display.slow_steps import SlowStep
from branchyard.commands.run.source import Source
from branchyard.contract.values.excerpts import some_of
from branchyard.worktree.failures import explained
from branchyard.worktree.reading import enclosing_root
from branchyard.worktree.rounds import selected_result
from branchyard.worktree.sending import Sent, TreeReading, origin_of, send_round

NAMED_PATHS = 8
LEFT_OUT = {
    "secrets": "as likely secrets (--file PATH sends one)",
    "untracked": "as untracked (--file PATH sends one)",
    "submodules": "as submodules that are not initialised (git submodule update --init)",
    "sparse": "as outside the sparse checkout",
    "special": "as neither files nor links",
}


def begin_reading(source: Source) -> TreeReading | None:
    return TreeReading(source.root, source.files, source.history or 0) if source.root and not source.earlier else None


@explained()
def send(client: Client, source: Source, reading: TreeReading | None) -> dict[str, Any]:
    """Stores the snapshot, if there is one, and gives the arguments that start from it."""
    root = source.root or enclosing_root(Path.cwd())
    if source.earlier:
        with SlowStep("Making a snapshot of the earlier result"), selected_result(*source.earlier) as result:
            sent = send_round(client, source.earlier[0], result, root, source.files)
        _tell(sent, f"the result of {result.name!r}, not from the disk", source.folder)
        return {"snapshot": sent.view.snapshot, "origin": sent.origin, "follows": result.task.id}
    if reading:
        with SlowStep("Reading the files") as step:
            sent = reading.send(client, partial(_note_upload, step))
        _tell(sent, str(root), source.folder)
        return {"snapshot": sent.view.snapshot, "origin": sent.origin}
    return {"origin": origin_of(root)}


def _note_upload(step: SlowStep, sent: int, total: int) -> None:
    step.doing = f"Sent {decimal(sent)} of {decimal(total)}" if sent < total else "Storing the snapshot"


def _tell(sent: Sent, source: str, folder: str) -> None:
    view = sent.view
    say(f"Snapshot {view.snapshot[:12]}: {view.file_count:,} files, {decimal(view.bytes)}, from {source}.")
    if folder:
        say(f"Workers and checks start in {folder}.")
    for kind, why in LEFT_OUT.items():
        if paths := sorted(getattr(sent.left_out, kind)):
            style = "yellow" if kind in ("secrets", "submodules") else "dim"
            say(f"Left out {why}: {some_of(paths[:NAMED_PATHS], len(paths))}", style)
