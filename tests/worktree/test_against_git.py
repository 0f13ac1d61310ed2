"""Whatever the repository, the scripts and the order of commands, apply gives what the scripts give in a plain copy.

APPLY_EXAMPLES sets the number of repositories.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

from branchyard.commands.app import run_command
from tests.support.person import tries
from tests.support.project import Project
from tests.support.snapshots import Executable, Link

NAMES = ["a", "b c", "é.txt", "-x", '"\\\t', "new\nline", "\udce9", ":(top)*", "run.log"]
FOLDERS = ["", "src/", "src/d é/", "build/"]
IGNORE_RULES = ["*.log", "build/", "/src/*a", "!keep*"]
ATTRIBUTES = ["* text=auto", "*.txt eol=crlf", "*a -text", "* ident", "*x binary"]
# Workers and the person both edit this file, but never the same or neighbouring lines.
SHARED = b"".join(b"line %d.\n" % number for number in range(40))
WORKERS_LINES, PERSONS_LINES = range(0, 40, 4), range(2, 40, 4)


def branchyard(person, *words):
    """The command's own entry point in a forked process, which saves importing it hundreds of times."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        if not (pid := os.fork()):
            status = 1
            try:
                os.chdir(person.folder)
                os.environ.clear()
                os.environ.update(person.variables | {"GIT_CONFIG_GLOBAL": os.devnull})
                sys.argv, sys.stdout, sys.stderr = ["branchyard", *words], output, errors
                status = run_command()
            except SystemExit as ending:
                status = ending.code or 0
            except BaseException:
                traceback.print_exc()
            finally:
                output.flush()
                errors.flush()
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        output.seek(0)
        errors.seek(0)
        assert status == 0, (words, errors.read())
        return output.read()


def quoted(path):
    """For sh, in ASCII alone."""
    return "\"$(printf './%s')\"" % "".join(f"\\{byte:o}" for byte in os.fsencode(path))  # noqa: UP031


def sh(project, script):
    subprocess.run(["sh", "-ec", script], cwd=project.root, check=True)


def state_of(project):
    """With the executable bits, which equal bytes would hide."""
    files = project.files()
    return {
        path: (file, isinstance(file, bytes) and os.access(project.root / path, os.X_OK))
        for path, file in files.items()
    }


@dataclass
class Group:
    id: str
    # For each alternative, a repository in which its script and those of the earlier rounds were run directly.
    copies: dict[str, Project]
    selected: str = "a"


class Trial:
    def __init__(self, draw, person, folder):
        self.draw, self.person, self.folder, self.numbers = draw, person, folder, count()
        self.project = self.random_repository()
        person.folder = self.project.root
        self.untouched = self.copy_of(self.project)
        self.groups, self.applied, self.persons_edits = [], self.untouched, []

    def pick(self, options):
        return self.draw(st.sampled_from(options))

    def new_path(self):
        return f"{self.pick(FOLDERS)}{self.pick(['', 'keep'])}{next(self.numbers)}{self.pick(NAMES)}"

    def new_file(self):
        text = b"%d\n" % next(self.numbers)
        kinds = [text, text + b"$Id$\r\nno end", b"\0" + text, Executable(text), b"", Link("shared"), Link("../out")]
        return self.pick(kinds)

    def random_repository(self):
        project = Project(self.folder / "project", {})
        files = {self.new_path(): self.new_file() for _ in range(self.draw(st.integers(2, 6)))}
        rules = {".gitignore": IGNORE_RULES, ".gitattributes": ATTRIBUTES}
        for name, lines in rules.items():
            project.write({name: "\n".join(self.draw(st.lists(st.sampled_from(lines), max_size=3))).encode()})
        project.write(files | {"shared": SHARED})
        project.git("add", "--force", ".", stderr=subprocess.DEVNULL)
        project.git("commit", "-qm", "Start")
        dirty = self.draw(st.lists(st.sampled_from(sorted(files)), max_size=2))
        project.write({path: self.pick([None, self.new_file()]) for path in dirty})
        return project

    def copy_of(self, project):
        return Project(shutil.copytree(project.root, self.folder / f"copy {next(self.numbers)}", symlinks=True))

    def random_script(self, copy):
        """Runs each command in `copy` as it is drawn. git then removes the new files that it ignores."""
        commands, unmoved = [], {path for path, file in copy.files().items() if isinstance(file, bytes) and file}
        for _ in range(self.draw(st.integers(1, 4))):
            files = {path: file for path, file in copy.files().items() if path != "shared" and path[:4] != ".git"}
            path, new, text = self.pick(sorted(files) or [None]), self.new_path(), f"worker {next(self.numbers)}"
            old, make = path and quoted(path), f"mkdir -p {quoted(os.path.dirname(new))};"
            options = [f"sed -i 's/^line {self.pick(WORKERS_LINES)}\\./& {text}/' shared", "chmod +x shared"]
            options += [f"{make} echo {text} > {quoted(new)}", f"{make} ln -s '{text}' {quoted(new)}"]
            if path:
                options += [f"rm {old}", f"rm {old}; ln -s '{text}' {old}", f"rm {old}; echo {text} > {old}"]
                options.append(f"rm {old}; mkdir {old}; echo {text} > {old}/inside")
            if path and isinstance(files[path], bytes):
                options += [f"printf '{text}\\r\\n' >> {old}", f"printf '\\0{text}' > {old}", f"chmod +x {old}"]
            move = f"{make} mv {old} {quoted(new)}"
            commands.append(self.pick([move, *options] if path in unmoved else options))
            sh(copy, commands[-1])
            unmoved.discard(path)
            if commands[-1] == move:
                # As `git mv` would have it: a moved file stays tracked, whatever its new name.
                copy.git("--literal-pathspecs", "add", "--force", new, stderr=subprocess.DEVNULL)
                break
        copy.git("add", "-A", stderr=subprocess.DEVNULL)
        copy.git("clean", "-qfdX")
        return "set -e\n" + "\n".join(commands)

    def run(self):
        earlier = self.pick(self.groups) if self.groups else None
        start = earlier.copies[earlier.selected] if earlier else self.untouched
        copies = {name: self.copy_of(start) for name in "ab"}
        scripts = {name: self.random_script(copy) for name, copy in copies.items()}
        source = f"--from={earlier.id}" if earlier else "--repo=."
        note(f"run {source} {scripts}")
        ran = json.loads(branchyard(self.person, "run", "the handoff", source, *tries(**scripts), "--json"))
        assert [each["state"] for each in ran["alternatives"]] == ["completed"] * 2
        self.groups.append(Group(ran["id"], copies))
        branchyard(self.person, "select", ran["id"], "a")

    def apply(self):
        group = self.pick(self.groups[::-1])
        group.selected = self.pick("ab")
        note(f"select and apply {group.selected} of {group.id}")
        branchyard(self.person, "select", group.id, group.selected)
        branchyard(self.person, "apply", group.id)
        self.applied = group.copies[group.selected]

    def undo(self):
        if self.applied is not self.untouched:
            note("undo")
            branchyard(self.person, "apply", "--undo")
            self.applied = self.untouched

    def edit(self):
        text = f"mine {next(self.numbers)}"
        options = [f"sed -i 's/^line {self.pick(PERSONS_LINES)}\\./& {text}/' shared", f"echo {text} >> mine"]
        self.persons_edits.append(self.pick(options))
        note(self.persons_edits[-1])
        sh(self.project, self.persons_edits[-1])

    def commit(self):
        note("commit")
        self.project.git("add", "-A", stderr=subprocess.DEVNULL)
        self.project.git("commit", "-q", "--allow-empty", "-m", "More")

    def check(self):
        expected = self.copy_of(self.applied)
        sh(expected, "\n".join(self.persons_edits))
        assert state_of(self.project) == state_of(expected)


@pytest.mark.timeout(3600)
@settings(
    max_examples=int(os.environ.get("APPLY_EXAMPLES", 12)),
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
def test_apply_gives_what_the_scripts_give(person, data):
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(data.draw, person, Path(folder))
        steps = st.sampled_from(["apply", "edit", "run", "apply", "undo", "commit"])
        for step in ["run", "apply", *data.draw(st.lists(steps, min_size=6, max_size=10)), "apply", "undo"]:
            getattr(trial, step)()
            trial.check()
