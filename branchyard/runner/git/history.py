"""Gives the workspace the commits and tags that came with its snapshot.

The API has built all of them but the last commit, which alone depends on the workspace's files.
"""

from __future__ import annotations

import binascii

from ..messages import History
from .objects import AUTHOR, Objects
from .packs import unpack


def commit_with_history(objects: Objects, tree: str, history: History) -> None:
    """Leaves the main branch at a commit of `tree`."""
    if history["packs"]:
        unpack(objects, [binascii.a2b_base64(history["packs"])])
    if history["parent_tree"] == tree:
        [head] = history["parents"]
        objects.write("refs/heads/main", f"{head}\n")
    else:
        head = objects.commit(tree, history["parents"], history["time"])
    refs = history["refs"]
    for name, time in history["head_tags"]:
        annotation = f"object {head}\ntype commit\ntag {name}\ntagger {AUTHOR} {time} +0000\n\n"
        refs += f"{head if time is None else objects.store('tag', annotation)} refs/tags/{name}\n"
    objects.write("packed-refs", refs)
