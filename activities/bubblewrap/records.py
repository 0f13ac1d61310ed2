"""The files from which any worker on this host finds a jail again.

bubblewrap itself writes a jail's record, through a descriptor that carries the record's lock. So whoever
gets the lock sees either a finished record or no jail, even if the worker that started it died halfway.
"""

import contextlib
import errno
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from uuid import UUID

from activities.bubblewrap import pidfd


@dataclass(frozen=True)
class Record:
    folder: Path
    id: UUID

    @classmethod
    def all_in(cls, folder: Path) -> list["Record"]:
        return [cls(folder, UUID(path.stem)) for path in folder.glob("*.jail")]

    @property
    def path(self) -> Path:
        return self.folder / f"{self.id}.jail"

    @property
    def errors(self) -> Path:
        """The standard error of bubblewrap and the runner. A harness cannot write to it."""
        return self.folder / f"{self.id}.errors"

    @contextlib.contextmanager
    def locked(self) -> Iterator[BinaryIO]:
        while True:
            with open(self.path, "a+b", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if os.fstat(file.fileno()).st_nlink:  # Else it was deleted while we waited.
                    file.seek(0)
                    yield file
                    return

    def pid(self) -> int | None:
        """Of the jail's PID 1, if it was ever started."""
        try:
            with open(self.path, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                return int(json.load(file)["child-pid"])
        except (FileNotFoundError, json.JSONDecodeError):
            return None

    def open_process(self) -> int | None:
        """A descriptor of the jail's PID 1, which exits only after every other process in the jail."""
        if (pid := self.pid()) is None:
            return None
        try:
            descriptor = pidfd.open_process(pid)
        except OSError as error:
            if error.errno in (errno.ESRCH, errno.ENOENT, errno.EINVAL):  # The last two: now a thread's id.
                return None
            raise
        if self._is_ours(pid):
            return descriptor
        os.close(descriptor)
        return None

    def _is_ours(self, pid: int) -> bool:
        """Pids are reused, but a jail's command line ends with its id."""
        try:
            if command := Path(f"/proc/{pid}/cmdline").read_bytes():
                return command.endswith(f"\0{self.id}\0".encode())
            # It has no command line for a moment while it starts, and while it takes the jail down.
            status = Path(f"/proc/{pid}/status").read_bytes().splitlines()
        except (FileNotFoundError, ProcessLookupError):
            return False
        return any(line.startswith(b"NSpid:") and line.split()[2:][-1:] == [b"1"] for line in status)

    def last_words(self) -> str:
        try:
            return self.errors.read_bytes()[-1000:].decode(errors="replace").strip()
        except FileNotFoundError:
            return ""

    def delete(self, ended_pid: int | None) -> bool:
        """False when a jail was started since `ended_pid` was read."""
        with self.locked() as file:
            if ended_pid is None and file.read().rstrip().endswith(b"}"):
                return False
            self.errors.unlink(missing_ok=True)
            self.path.unlink()
        return True
