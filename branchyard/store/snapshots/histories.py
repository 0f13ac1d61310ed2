"""Builds git's own commits and tags from a stored git state, once for all the sandboxes that need them."""

import asyncio
import base64
import json
import os
from collections.abc import Iterator
from uuid import UUID
from weakref import WeakValueDictionary

from branchyard.runner.git.objects import AUTHOR, GitError, Objects, Version, file_command
from branchyard.runner.git.packs import OpenPacks, packs_in
from branchyard.runner.messages import History
from branchyard.snapshots.git_state import INDEX, GitState, PastCommit, PastTag
from branchyard.store.db.database import Database
from branchyard.store.snapshots import snapshots

BRANCH = "refs/heads/main"
INDEX_BYTES = 64 * 2**20
# What stays in memory besides the newest. A thousand placeholders take about 0.25 MB.
KEPT_BYTES = 4 * 2**20


class Histories:
    def __init__(self, database: Database) -> None:
        self._database = database
        # The one that was used last comes last.
        self._built: dict[tuple[UUID, str], str] = {}
        self._locks: WeakValueDictionary[tuple[UUID, str], asyncio.Lock] = WeakValueDictionary()

    async def for_assignment(self, seat_id: UUID, git_state: str) -> str:
        """Gives JSON, since git's names and rules need not be the valid Unicode that an answer's text must be."""
        async with self._locks.setdefault(key := (seat_id, git_state), asyncio.Lock()):
            try:
                history = self._built.pop(key, None) or await self._build(seat_id, git_state)
            except _Unusable as error:
                return json.dumps(str(error))
            while sum(map(len, self._built.values())) > KEPT_BYTES:
                del self._built[next(iter(self._built))]
            self._built[key] = history
            return history

    async def _build(self, seat_id: UUID, git_state: str) -> str:
        async with snapshots.git_jobs:
            with snapshots.scratch_objects() as objects:
                tree = await snapshots.load(self._database, seat_id, git_state, objects)
                try:
                    return await asyncio.to_thread(lambda: json.dumps(_history_in(objects, tree)))
                except GitError as error:
                    raise _Unusable(f"The history cannot be built: {error}.") from None
                except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
                    raise _Unusable("origin.git is not one that snapshots.create gave.") from None


class _Unusable(Exception):
    pass


def _history_in(objects: Objects, tree: str) -> History:
    stored, stored_packs = objects.files(tree), packs_in(objects.folder)
    if int(objects.run("cat-file", "-s", stored[INDEX].id)) > INDEX_BYTES:
        raise _Unusable(f"The list of commits is over {INDEX_BYTES // 2**20} MiB; ask for less history.")
    state: GitState = json.loads(objects.run("cat-file", "blob", stored[INDEX].id))
    commits = state["commits"]
    # The sandbox's own commit takes the place of a placeholder for HEAD, and goes on top of a real HEAD.
    replaced = commits[-1] if commits and commits[-1]["message"] is None else None
    built = commits[:-1] if replaced else commits
    parents = replaced["parents"] if replaced else range(len(built))[-1:]
    stream = [
        *(piece for mark, commit in enumerate(built, 1) for piece in _commit_commands(mark, commit, stored)),
        *(_tag_command(tag) for tag in state["tags"] if tag["commit"] < len(built)),
        *(b"get-mark :%d\n" % (parent + 1) for parent in parents),
    ]
    parent_ids = objects.run("fast-import", "--quiet", "--force", "--date-format=raw-permissive", feed=b"".join(stream))
    new_packs = [pack for pack in packs_in(objects.folder) if pack not in stored_packs]
    return History(
        packs=base64.b64encode(b"".join(OpenPacks("history", new_packs).blocks())).decode(),
        has_files=len(stored) > 1,
        refs=os.fsdecode(objects.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")),
        parents=parent_ids.decode().split(),
        parent_tree=objects.run("rev-parse", f"{BRANCH}^{{tree}}").decode().strip() if built and not replaced else None,
        time=int(commits[-1]["time"]) if commits else 0,
        head_tags=[(_line(tag["name"]), tag["time"]) for tag in state["tags"] if tag["commit"] == len(built)],
        ignore={top: f"{rules}" for top, rules in state["ignore"].items()},
    )


def _commit_commands(mark: int, commit: PastCommit, stored: dict[bytes, Version]) -> Iterator[bytes]:
    ours = f"{AUTHOR} {commit['time']:d} +0000"
    author, committer = (_line(each or ours) for each in (commit["author"], commit["committer"]))
    # The number keeps two placeholders with the same parents and time apart.
    message = os.fsencode(f"Placeholder {mark}, for git describe\n" if commit["message"] is None else commit["message"])
    yield os.fsencode(f"reset {BRANCH}\ncommit {BRANCH}\nmark :{mark}\nauthor {author}\ncommitter {committer}\n")
    yield b"data %d\n%s\n" % (len(message), message)
    for number, parent in enumerate(commit["parents"]):
        yield b"%s :%d\n" % (b"merge" if number else b"from", parent + 1)
    for path, name in commit["changes"]:
        yield file_command(os.fsencode(path), stored[os.fsencode(name)] if name else None)
    yield b"\n"


def _tag_command(tag: PastTag) -> bytes:
    name, target = _line(tag["name"]), f"from :{tag['commit'] + 1:d}\n"
    if tag["time"] is None:
        return os.fsencode(f"reset refs/tags/{name}\n{target}\n")
    return os.fsencode(f"tag {name}\n{target}tagger {AUTHOR} {tag['time']:d} +0000\ndata 0\n")


def _line(text: str) -> str:
    """A caller can store any index, and a second line would reach git as a command."""
    if text.count("\n"):
        raise ValueError(text)
    return text
