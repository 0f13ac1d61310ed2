"""A repository's commits, tags and ignore rules, as they are stored beside its snapshot.

They are a second snapshot, which holds INDEX and the old contents that it names.
"""

from typing import TypedDict

INDEX = b"index.json"


class PastCommit(TypedDict):
    """A commit without `message` is an empty placeholder, which lets `git describe` count correctly."""

    parents: list[int]  # positions in the list of commits
    time: int
    author: str | None  # as git writes it, with the time
    committer: str | None
    message: str | None
    # Each path that differs from the first parent, and the stored file that has its content, or None if deleted.
    changes: list[tuple[str, str | None]]


class PastTag(TypedDict):
    name: str
    commit: int
    time: int | None  # None for a lightweight tag


class GitState(TypedDict):
    commits: list[PastCommit]  # parents first, and HEAD last
    tags: list[PastTag]
    # The person's own ignore rules: under "" for the top, and under its path for each submodule.
    ignore: dict[str, str]
