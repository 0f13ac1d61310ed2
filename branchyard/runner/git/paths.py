"""Paths inside a tree, as git gives them: bytes, relative to the top."""

from __future__ import annotations

from collections.abc import Iterable, Iterator


def folders_of(path: bytes) -> Iterator[bytes]:
    """The path's parent folders, from the innermost outwards."""
    while path := path.rpartition(b"/")[0]:
        yield path


def all_folders(paths: Iterable[bytes]) -> Iterator[bytes]:
    """Each parent folder of any of the paths, once."""
    seen = {b""}
    for folder in {path.rpartition(b"/")[0] for path in paths}:
        while folder not in seen:
            seen.add(folder)
            yield folder
            folder = folder.rpartition(b"/")[0]


def is_within(path: bytes, place: bytes) -> bool:
    """Whether `path` is inside `place`, or is `place` itself."""
    return (path + b"/").startswith(place + b"/")


def by_whole_folders(paths: Iterable[bytes], others: Iterable[bytes]) -> list[bytes]:
    """A short list of `paths`: a folder that has none of the `others` stands for all that it holds."""
    if not (paths := list(paths)):
        return []
    shared = set(all_folders(others))
    names = []
    for path in paths:
        unshared = [folder for folder in folders_of(path) if folder not in shared]
        names.append(unshared[-1] + b"/" if unshared else path)
    return list(dict.fromkeys(names))
