"""A person's git repository."""

import os
import subprocess

from tests.support.snapshots import Executable, Link

NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PATH": os.environ["PATH"]}


class Project:
    def __init__(self, root, files=None):
        self.root = root
        if files is not None:
            root.mkdir(parents=True)
            self.git("init", "-q")
            self.commit(files)

    def git(self, *words, **options):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.root, env=NO_SETTINGS, **options)

    def write(self, files):
        """None deletes."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Link):
                path.symlink_to(content.target)
            elif content is not None:
                path.write_bytes(content)
                path.chmod(0o755 if isinstance(content, Executable) else 0o644)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A commit")

    def files(self):
        """All that is on disk outside .git."""
        found = {}
        for path in self.root.rglob("*"):
            name = str(path.relative_to(self.root))
            if name.split("/")[0] != ".git" and (path.is_symlink() or not path.is_dir()):
                found[name] = Link(os.readlink(path)) if path.is_symlink() else path.read_bytes()
        return found
