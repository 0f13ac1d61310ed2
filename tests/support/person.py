"""Someone at a terminal, with a home and a working folder of their own."""

import json
import os
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from branchyard.embedded.process import ProcessRecord
from branchyard.embedded.programs import ensure_programs
from tests.support.stack import eventually, private_folder

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
# Nothing else is inherited: a developer's own key or server must stay out of the tests.
INHERITED = ("HOME", "LANG", "PATH", "SSL_CERT_DIR", "SSL_CERT_FILE", "XDG_CACHE_HOME")

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def tries(**prompts):
    return [f"--try={name}={prompt}" for name, prompt in prompts.items()]


class Person:
    def __init__(self, folder, home="home", programs=BIN, **variables):
        self.folder, self.home, self.programs = folder, folder / home, programs
        self.variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.variables |= {"BRANCHYARD_HOME": str(self.home), "COLUMNS": "120", **variables}
        self.prefix = []

    def launch(self, *words, program="branchyard", variables=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            # A test run in the background would hand down an ignored SIGINT or SIGHUP.
            ["env", "--default-signal", *self.prefix, self.programs / program, *map(str, words)],
            cwd=self.folder,
            env=self.variables | (variables or {}),
            **pipes | {"text": True, "start_new_session": True} | options,
        )

    def run(self, *words, status=0, input=None, timeout=150, **options):
        process = self.launch(*words, stdin=subprocess.PIPE, **options)
        stdout, stderr = process.communicate(input, timeout=timeout)
        assert process.returncode == status, (stdout, stderr)
        assert "Traceback" not in str(stderr), stderr
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def scripts(self, *words, status=0, **prompts):
        """The comparison from running `prompts` on the shell seat."""
        group = self.json("run", "the handoff", "--seat=shell", *tries(**prompts), *words, status=status)
        return self.once_started(group) if group.get("queued") else group

    def once_started(self, group):
        """A detached group is queued during its baseline, or if an earlier test's sandboxes are still being removed."""
        return eventually(lambda: (now := self.json("compare", group["id"]))["alternatives"] and now)

    def running_group(self):
        """The id of the newest group, once it is the only one that has not ended."""
        return eventually(lambda: [one for one in self.json("list")["branches"] if not one["all_terminal"]])[0]["id"]

    def pid_of(self, part):
        path = self.home / "services" / part
        return ProcessRecord(path if part == "supervisor" else path / "process").pid()

    @property
    def url(self):
        return (self.home / "services" / "url").read_text()

    def become(self, uid):
        """Root only. The commands then run as `uid`, who can read the installation wherever it lies."""
        programs = ensure_programs()
        needed = [Path(sys.base_prefix), REPOSITORY, Path(sys.prefix), programs.parent]
        closed = {folder for path in needed for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH}
        self.prefix = [programs / "bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL"]
        for folder in sorted(closed):
            self.prefix += ["--tmpfs", folder]
        for path in needed:
            if not closed.isdisjoint(path.parents):
                self.prefix += ["--dir", path, "--ro-bind", path, path]
        self.prefix += ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--inh-caps=-all"]
        self.variables |= {"HOME": str(self.folder), "XDG_CACHE_HOME": str(programs.parents[2])}
        os.chown(self.folder, uid, uid)


@contextmanager
def new_person(**options):
    with private_folder() as folder:
        person = Person(folder, **options)
        try:
            yield person
        finally:
            person.run("stop")


def family(pid):
    """The process and all its descendants."""
    children = {}
    for process in Path("/proc").glob("[0-9]*"):
        if fields := _status(process.name):
            children.setdefault(int(fields[1]), []).append(int(process.name))
    found = [pid]
    for member in found:
        found += children.get(member, [])
    return found


def alive(pids):
    return [pid for pid in pids if (fields := _status(pid)) and fields[0] != b"Z"]


def _status(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
