"""A private git directory in which trees are built, patched and compared, byte for byte.

The runner, the API and the commands all use it. It ignores all outside git settings, hooks and filters.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import shutil
import stat
import subprocess
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import IO, NamedTuple

from ..messages import FileText
from ..network.connection import BLOCK_BYTES
from ..protocol import SCRATCH, WORKSPACE
from .paths import folders_of

FILE, EXECUTABLE, LINK, FOLDER = "100644", "100755", "120000", "40000"
TREE_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)
MAY_MOVE_A_FILE = re.compile(rb"^(rename|copy) ", re.MULTILINE)
NOTHING = "0" * 40
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
AUTHOR = "Branchyard <branchyard@localhost>"
SCRATCH_INDEX = "scratch-index"

LAYOUT = {
    "HEAD": "ref: refs/heads/main\n",
    "config": "[core]\nrepositoryformatversion = 0\nquotepath = false\nprotectntfs = false\nfsync = none\n"
    # A shared checkout's files have another owner and device in each jail, and git must not take that for edits.
    "checkstat = minimal\ncompression = 1\n[gc]\nauto = 0\n[fastimport]\nunpacklimit = 0\n"
    "[user]\nname = Worker\nemail = worker@localhost\n",
    "info/attributes": "* -text -filter -ident !eol !working-tree-encoding !diff !merge\n",
}
ENVIRONMENT = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}


class GitError(Exception):
    pass


class Version(NamedTuple):
    """A file that is already among the objects."""

    mode: str
    id: str


class Content(NamedTuple):
    mode: str
    size: int
    blocks: Iterable[bytes]


def mode_of(status: os.stat_result) -> str:
    return LINK if stat.S_ISLNK(status.st_mode) else EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE


def content_of(data: bytes, mode: str = FILE) -> Content:
    return Content(mode, len(data), [data])


def blob_hash(size: int) -> hashlib._Hash:
    """Gives the id that git has for a file, once it has been updated with the file's `size` bytes."""
    return hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_BYTES), b"")


@functools.cache
def git_program() -> str:
    # The runner must never use a git from a folder to which the harness can write.
    writable = (f"{WORKSPACE}/", f"{SCRATCH}/") if os.getpid() == 1 else ()
    folders = [each for each in os.get_exec_path() if each.startswith("/") and not f"{each}/".startswith(writable)]
    if found := shutil.which("git", path=":".join(folders)):
        return found
    raise GitError("git is not installed, and snapshots and diffs need it")


class Objects:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.pack_folder = f"{folder}/objects/pack"
        for name in ("objects/pack", "refs/heads", "info"):
            os.makedirs(f"{folder}/{name}", exist_ok=True)
        for name, text in LAYOUT.items():
            self.write(name, text)

    def write(self, name: str, text: str) -> None:
        with open(f"{self.folder}/{name}", "wb") as file:
            file.write(os.fsencode(text))

    def start(self, *arguments: str, work_tree: str | None = None) -> subprocess.Popen[bytes]:
        """Starts git. With a `work_tree` it uses the repository's index, and otherwise a scratch index."""
        return subprocess.Popen(
            [git_program(), f"--git-dir={self.folder}", f"--work-tree={work_tree or self.folder}", *arguments],
            cwd=work_tree or self.folder,
            env=ENVIRONMENT if work_tree else {**ENVIRONMENT, "GIT_INDEX_FILE": f"{self.folder}/{SCRATCH_INDEX}"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            umask=0o022,
        )

    def run(self, *arguments: str, feed: bytes = b"", work_tree: str | None = None, worst_status: int = 0) -> bytes:
        return finish(self.start(*arguments, work_tree=work_tree), feed, worst_status)

    def build(self, onto: str, edits: Iterable[tuple[bytes, Content | Version | None]]) -> str:
        """The tree that is `onto` with these paths set, or deleted."""
        with self.start("fast-import", "--quiet", "--done", "--depth=0", "--big-file-threshold=4m") as importer:
            assert importer.stdin
            # A broken pipe means that git has failed, and `finish` says why.
            with contextlib.suppress(BrokenPipeError):
                importer.stdin.writelines(_import_stream(onto, edits))
            return finish(importer).split()[2].decode()

    def with_texts(self, tree: str, files: list[FileText]) -> str:
        if not files:
            return tree
        texts = {file["path"].encode(): file["content"].encode() for file in files}
        modes = {path: EXECUTABLE for path, each in self.files_at(tree, texts).items() if each.mode == EXECUTABLE}
        return self.build(tree, [(path, content_of(text, modes.get(path, FILE))) for path, text in texts.items()])

    def result(self, base: str, patch: bytes, artifacts: list[FileText]) -> str:
        """The tree of a task's result."""
        return self.with_texts(self._patched(base, patch) if patch else base, artifacts)

    def _patched(self, base: str, patch: bytes) -> str:
        """Applies the patch in an index of only the files that it names, so that the tree's size does not matter."""
        # --numstat lists a renamed or copied file only by its new name. The reversed patch gives the old name.
        ways = ([], ["--reverse"]) if MAY_MOVE_A_FILE.search(patch) else ([],)
        counts = b"".join(self.run("apply", "--numstat", "-z", *way, feed=patch) for way in ways)
        before = self.files_at(base, {line.split(b"\t", 2)[2] for line in counts.split(b"\0")[:-1]})
        with self._index_of(before):
            self.run("apply", "--cached", "--whitespace=nowarn", feed=patch)
            after = _versions(self.run("ls-files", "-z", "--stage"), id_at=1)
        return self.build(base, [*((path, None) for path in before if path not in after), *after.items()])

    def check_out(self, work_tree: str, tree: str, processes: int = 1) -> None:
        """Makes `work_tree` hold the tree's files. It writes only those that differ or are missing."""
        self._trust_index()
        self.run("-c", f"checkout.workers={processes}", "read-tree", "--reset", "-u", tree, work_tree=work_tree)

    def apply(self, work_tree: str, base: str, patch: bytes) -> None:
        """Patches a checkout of `base`. Usually that takes one git process, where `result` and `switch` take ten."""
        self._trust_index()
        try:
            self.run("apply", "--index", "--whitespace=nowarn", feed=patch, work_tree=work_tree)
        except GitError:
            # git changes nothing if a new file's place holds an untracked one, or lies beyond a link that loops.
            self.switch(work_tree, base, self.result(base, patch, []))

    def _trust_index(self) -> None:
        """Call it before a command that replaces the index, in a checkout that nobody else has written to.

        git reads again each file that was written in the same second as the index, in case it has changed unnoticed.
        After a fresh checkout that is nearly every file. So the old index is dated a second later.
        """
        with contextlib.suppress(FileNotFoundError):
            written = os.stat(index := f"{self.folder}/index").st_mtime + 1
            os.utime(index, (written, written))

    def switch(self, work_tree: str, old: str, new: str) -> None:
        """Turns a checkout of `old` into one of `new`. Unlike `git read-tree`, it walks neither tree whole."""
        changed = self.differences(old, new)
        written = {path: after for path, (_, after) in changed.items() if after}
        if deleted := changed.keys() - written.keys():
            for place in (os.fsencode(work_tree) + b"/" + path for path in deleted):
                with contextlib.suppress(OSError):
                    os.unlink(place)
                    os.removedirs(os.path.dirname(place))
            self._update_index(work_tree, deleted, "--force-remove")
        with self._index_of(written):
            self.run("checkout-index", "--all", "--force", f"--prefix={work_tree}/")
        self._update_index(work_tree, written, "--add", "--info-only")

    def _update_index(self, work_tree: str, paths: Iterable[bytes], *options: str) -> None:
        names = b"".join(path + b"\0" for path in paths)
        self.run("update-index", "-z", *options, "--stdin", feed=names, work_tree=work_tree)

    @contextlib.contextmanager
    def _index_of(self, files: dict[bytes, Version]) -> Iterator[None]:
        lines = (f"{mode} {blob_id}\t".encode() + path + b"\0" for path, (mode, blob_id) in files.items())
        try:
            self.run("update-index", "-z", "--index-info", feed=b"".join(lines))
            yield
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self.folder}/{SCRATCH_INDEX}")

    def files(self, tree: str) -> dict[bytes, Version]:
        return _versions(self.run("ls-tree", "-r", "-z", tree), id_at=2)

    def files_at(self, tree: str, paths: Collection[bytes]) -> dict[bytes, Version]:
        """Those of `paths` that are files of the tree."""
        folders = {folder for path in paths for folder in folders_of(path)}
        return {path: each for path, each in self.files_within(tree, folders.__contains__).items() if path in paths}

    def files_within(self, tree: str, enter: Callable[[bytes], bool]) -> dict[bytes, Version]:
        """The files at the top, and in the folders that `enter` accepts. No other folder is read."""
        files, prefixes, folders = {}, [b""], [Version(FOLDER, tree)]
        # A breadth-first walk: the loop appends to `folders` and `prefixes` while `contents` iterates.
        for number, content in enumerate(self.contents(folders)):
            for mode, name, object_id in TREE_ENTRY.findall(b"".join(content.blocks)):
                path, version = prefixes[number] + name, Version(mode.decode(), object_id.hex())
                if version.mode != FOLDER:
                    files[path] = version
                elif enter(path):
                    prefixes.append(path + b"/")
                    folders.append(version)
        return files

    def differences(self, old: str, new: str) -> dict[bytes, tuple[Version | None, Version | None]]:
        return {} if old == new else _differences(self.run("diff-tree", "-r", "-z", "--no-renames", old, new))

    def staged(self, work_tree: str, old: str) -> dict[bytes, tuple[Version | None, Version | None]]:
        """How the checkout's index differs from the tree `old`."""
        return _differences(self.run("diff-index", "--cached", "-z", "--no-renames", old, work_tree=work_tree))

    def patch(self, old: str, new: str) -> Iterator[bytes]:
        with self.start("diff-tree", "-r", "--binary", "--full-index", "--find-renames", old, new) as git:
            assert git.stdout
            yield from blocks_of(git.stdout)
            finish(git)

    def contents(self, versions: Iterable[Version]) -> Iterator[Content]:
        """Streams the objects. Each can be read only until the next is asked for."""
        with self.start("cat-file", "--batch") as git:
            assert git.stdin
            assert git.stdout
            for version in versions:
                git.stdin.write(f"{version.id}\n".encode())
                git.stdin.flush()
                with next_object(git.stdout, version.id) as (size, blocks):
                    yield Content(version.mode, size, blocks)

    def commit(self, tree: str, parents: Iterable[str] = (), time: int = 0) -> str:
        """Points the main branch at a new commit of `tree`, and gives its id."""
        links = f"tree {tree}\n" + "".join(f"parent {parent}\n" for parent in parents)
        who = f"{AUTHOR} {time} +0000"
        commit_id = self.store("commit", f"{links}author {who}\ncommitter {who}\n\nSnapshot\n")
        self.write("refs/heads/main", f"{commit_id}\n")
        return commit_id

    def store(self, kind: str, text: str) -> str:
        """Writes a loose object and gives its id, in a tenth of the time that starting git would take."""
        data = os.fsencode(f"{kind} {len(os.fsencode(text))}\0{text}")
        object_id = hashlib.sha1(data, usedforsecurity=False).hexdigest()
        if not os.path.exists(path := f"{self.folder}/objects/{object_id[:2]}/{object_id[2:]}"):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(zlib.compress(data, 1))
        return object_id


def finish(git: subprocess.Popen[bytes], feed: bytes = b"", worst_status: int = 0) -> bytes:
    output, errors = git.communicate(feed)
    if not 0 <= git.returncode <= worst_status:
        raise GitError(errors.decode(errors="replace").strip()[:1000] or f"git ended with status {git.returncode}")
    return output


@contextlib.contextmanager
def next_object(answers: IO[bytes], object_id: str) -> Iterator[tuple[int, Iterator[bytes]]]:
    """The size and blocks of the next answer of `git cat-file --batch`. Blocks that are left unread are skipped."""
    if len(header := answers.readline().split()) != 3:
        raise GitError(f"git cannot read the object {object_id}")
    size = int(header[2])
    blocks = (answers.read(min(BLOCK_BYTES, size - at)) for at in range(0, size, BLOCK_BYTES))
    yield size, blocks
    deque(blocks, maxlen=0)
    answers.readline()


def _versions(listing: bytes, id_at: int) -> dict[bytes, Version]:
    """From what ls-tree or ls-files prints. `id_at` is which word of a line is the object's id."""
    files = {}
    for line in listing.split(b"\0")[:-1]:
        about, _, path = line.partition(b"\t")
        words = about.decode().split()
        files[path] = Version(words[0], words[id_at])
    return files


def _differences(listing: bytes) -> dict[bytes, tuple[Version | None, Version | None]]:
    fields, differences = listing.split(b"\0"), {}
    for about, path in zip(fields[::2], fields[1::2]):
        old_mode, new_mode, old_id, new_id, _ = about[1:].decode().split()
        differences[path] = (
            None if old_id == NOTHING else Version(old_mode, old_id),
            None if new_id == NOTHING else Version(new_mode, new_id),
        )
    return differences


def _import_stream(onto: str, edits: Iterable[tuple[bytes, Content | Version | None]]) -> Iterator[bytes]:
    yield f"commit refs/building\ncommitter {AUTHOR} 0 +0000\ndata 0\n".encode()
    if onto != EMPTY_TREE:
        yield f'M 040000 {onto} ""\n'.encode()
    for path, file in edits:
        if not isinstance(file, Content):
            yield file_command(path, file)
        else:
            yield b"M %s inline %s\ndata %d\n" % (file.mode.encode(), _quoted(path), file.size)
            yield from file.blocks
            yield b"\n"
    yield f'ls ""\n\nreset refs/building\nfrom {NOTHING}\n\ndone\n'.encode()


def file_command(path: bytes, version: Version | None) -> bytes:
    """The line that makes git fast-import set the path, or delete it."""
    if version is None:
        return b"D %s\n" % _quoted(path)
    return b"M %s %s %s\n" % (version.mode.encode(), version.id.encode(), _quoted(path))


def _quoted(path: bytes) -> bytes:
    return b'"%s"' % path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
