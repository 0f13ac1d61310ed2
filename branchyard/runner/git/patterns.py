"""Matches paths against patterns as .gitignore does, by asking git."""

from __future__ import annotations

import os
from collections.abc import Collection

from .objects import Objects


def matching(scratch: str, paths: Collection[bytes], *pattern_lists: list[str]) -> list[set[bytes]]:
    """The paths that each list covers. As in git, the last pattern that matches decides. `scratch` is a folder."""
    matched: list[set[bytes]] = [set() for _ in pattern_lists]
    if not (paths and any(pattern_lists)):
        return matched
    # A repository of its own, so that no other ignore rule takes part. Each list rules a folder there, so that one
    # process answers for all of them.
    rules, names = Objects(f"{scratch}/patterns"), bytearray()
    for number, patterns in enumerate(pattern_lists):
        if patterns:
            os.makedirs(f"{rules.folder}/lists/{number}", exist_ok=True)
            rules.write(f"lists/{number}/.gitignore", "\n".join(patterns))
            names += b"".join(b"%d/%s\0" % (number, path) for path in paths)
    check = ("check-ignore", "--no-index", "-z", "--stdin")
    answer = rules.run(*check, feed=bytes(names), work_tree=f"{rules.folder}/lists", worst_status=1)
    for name in answer.split(b"\0")[:-1]:
        folder, _, path = name.partition(b"/")
        matched[int(folder)].add(path)
    return matched
