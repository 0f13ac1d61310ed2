"""Answers the tools that work on the caller's own disk."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from branchyard.client import environment
from branchyard.client.seat import Client, Id
from branchyard.contract.tools.applying import BRANCHES_APPLY, ApplyResult
from branchyard.contract.tools.local import CreatedSnapshot, CreateSnapshot
from branchyard.contract.values.excerpts import first_that_fit
from branchyard.contract.values.fields import parse
from branchyard.errors import Fenced
from branchyard.worktree.failures import explained
from branchyard.worktree.reading import enclosing_root, folder_in, root_of
from branchyard.worktree.rounds import ask_each, selected_result
from branchyard.worktree.sending import TreeReading, send_round

LIST_BYTES = 1500


def create_snapshot(
    client: Client,
    path: str | Path = ".",
    *,
    files: Sequence[str] = (),
    from_group: Id | None = None,
    history: int = 0,
) -> CreatedSnapshot:
    """The snapshots.create tool, for programs. Start from the answer with `client.start(..., **answer.options)`."""
    request = {"path": str(path), "files": list(files), "from_group": from_group, "history": history}
    return store_snapshot(client, [client], parse(CreateSnapshot, request))


@explained()
def store_snapshot(client: Client, clients: list[Client], request: CreateSnapshot) -> CreatedSnapshot:
    place = Path(os.path.realpath(os.path.expanduser(request.path)))
    named, follows = [place / path for path in request.files], None
    if request.from_group:
        owner, group = ask_each(clients, Client.compare, request.from_group, "the group")
        with selected_result(owner, group) as earlier:
            sent = send_round(client, owner, earlier, enclosing_root(place), named)
        folder, follows = earlier.task.asked.folder, earlier.task.id
    else:
        root = root_of(place)
        sent, folder = TreeReading(root, named, request.history).send(client), folder_in(root, place)
    left_out = {kind: sorted(paths) for kind, paths in vars(sent.left_out).items() if paths}
    return CreatedSnapshot(
        **dict(sent.view),
        folder=folder,
        origin=sent.origin,
        follows=follows,
        left_out={kind: first_that_fit(paths, LIST_BYTES) for kind, paths in left_out.items()},
        left_out_counts={kind: len(paths) for kind, paths in left_out.items()},
    )


def call_in_turn(name: str, arguments: dict[str, Any], patience: float) -> dict[str, Any]:
    """Runs a local tool for a Steadmesh agent, with the seat and the turn that the environment variables name."""
    client = Client.from_environment(patience=patience)
    if name == BRANCHES_APPLY.name:
        # Imported late, because it needs POSIX file locks and the rest of the client does not.
        from branchyard.worktree.applying.tool import apply_selected

        return apply_selected([client], parse(ApplyResult, arguments)).model_dump(mode="json")
    if environment.generation() is None:
        raise Fenced(f"storing a snapshot is a write; set {environment.GENERATION}")
    return store_snapshot(client, [client], parse(CreateSnapshot, arguments)).model_dump(mode="json")
