"""What a snapshot may hold, and the digest that names it.

A snapshot's manifest is `MODE SP SHA256-OF-CONTENT SP PATH NUL` for each file, sorted by path, and its name is the
manifest's SHA-256. The manifest is sent and stored in pieces, called listings. They are cut at paths that their own
checksums pick, so that an edit changes one listing and leaves the others to be shared with earlier snapshots.
"""

import hashlib
import heapq
import operator
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from branchyard.contract.changes import SNAPSHOT_FILES, SNAPSHOT_PATH_BYTES
from branchyard.errors import Invalid, TooLarge
from branchyard.runner.git.objects import Content
from branchyard.runner.git.paths import all_folders
from branchyard.runner.protocol import SNAPSHOT_BYTES

NAME_BYTES = 255
USUAL_LISTING_FILES, MOST_LISTING_FILES = 128, 1024
LINE_BYTES = len("100644 ") + 64 + 1 + SNAPSHOT_PATH_BYTES + 1
LINE = re.compile(rb"(100644|100755|120000) ([0-9a-f]{64}) ([^\0]*)\0")
PATH_START = len("100644 ") + 64 + 1
SAMPLED_PATHS = 16


class ListedFile(NamedTuple):
    mode: str
    sha256: str


def shown(path: bytes) -> str:
    return path.decode(errors="replace")


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def check_size(file_count: int, size: int) -> None:
    if file_count > SNAPSHOT_FILES:
        raise TooLarge(f"a snapshot holds at most {SNAPSHOT_FILES:,} files, and this one has more; send fewer")
    if size > SNAPSHOT_BYTES:
        raise TooLarge(f"a snapshot holds at most {SNAPSHOT_BYTES // 2**20} MiB, and this one has more; send less")


def check_path(path: bytes) -> None:
    names = path.lower().split(b"/")
    if len(path) > SNAPSHOT_PATH_BYTES or max(map(len, names)) > NAME_BYTES:
        raise Invalid(f"the path {shown(path[:80])!r}... is over {SNAPSHOT_PATH_BYTES} bytes, or {NAME_BYTES} a name")
    if b"\0" in path or not {b"", b".", b"..", b".git"}.isdisjoint(names):
        raise Invalid(f"the path {shown(path)!r} must be relative and normalised, with no '..' or '.git' part")


def listings_of(files: Mapping[bytes, ListedFile]) -> Iterator[bytes]:
    lines = []
    for path in sorted(files):
        lines.append(f"{files[path].mode} {files[path].sha256} ".encode() + path + b"\0")
        if zlib.crc32(path) % USUAL_LISTING_FILES == 0 or len(lines) == MOST_LISTING_FILES:
            yield b"".join(lines)
            lines = []
    if lines:
        yield b"".join(lines)


def files_in_listings(listings: Iterable[bytes]) -> dict[bytes, ListedFile]:
    lines = (line for listing in listings for line in LINE.findall(listing))
    return {path: ListedFile(mode.decode(), sha256.decode()) for mode, sha256, path in lines}


def check_listing(listing: bytes) -> None:
    lines = listing.split(b"\0")
    if lines.pop() or not 0 < len(lines) <= MOST_LISTING_FILES or not all(LINE.match(x + b"\0") for x in lines):
        raise Invalid(f"a listing must be 1 to {MOST_LISTING_FILES} lines of `MODE SP SHA256 SP PATH NUL`")
    for line in lines:
        check_path(line[PATH_START:])


def checked_paths(listings: Iterable[bytes]) -> list[bytes]:
    """Gives all paths, after checking that the listings together form a valid tree."""
    paths = [line[PATH_START:] for listing in listings for line in listing.split(b"\0")[:-1]]
    check_size(len(paths), 0)
    if not all(map(operator.lt, paths, paths[1:])):
        raise Invalid("the listings must name each path once, in order")
    folders = set(islice(all_folders(paths), SNAPSHOT_FILES + 1))
    if len(folders) > SNAPSHOT_FILES:
        raise TooLarge(f"a snapshot holds at most {SNAPSHOT_FILES:,} folders, and this one has more; send fewer")
    if both := folders.intersection(paths):
        raise Invalid(f"the path {shown(min(both))!r} is both a file and a folder; no path may lead through a link")
    return paths


def sample_of(paths: list[bytes]) -> list[int]:
    """A MinHash of the paths. Snapshots of one project share most of its values, and unrelated ones almost none."""
    return heapq.nsmallest(SAMPLED_PATHS, map(zlib.crc32, paths))


def digests_of(files: Iterable[tuple[bytes, Content]]) -> dict[bytes, ListedFile]:
    listed: dict[bytes, ListedFile] = {}
    total = 0
    for path, content in files:
        check_size(len(listed) + 1, total := total + content.size)
        digest = hashlib.sha256()
        for block in content.blocks:
            digest.update(block)
        listed[path] = ListedFile(content.mode, digest.hexdigest())
    return listed
