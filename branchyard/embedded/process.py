"""A process on record, which a later process can find and end without hitting a reused pid."""

import os
import select
import signal
from contextlib import suppress
from pathlib import Path

from branchyard.embedded.files import write_private


class ProcessRecord:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._written = ""

    def write(self, pid: int) -> None:
        self._written = _identity(pid) or ""
        write_private(self.path, self._written)

    def is_intact(self) -> bool:
        """Whether the file still says what this object wrote."""
        return self._read() == self._written

    def pid(self) -> int | None:
        """The process's pid while it lives. The writer knows it even when the file is gone."""
        return _living(self._written) or _living(self._read())

    def end(self, request: signal.Signals = signal.SIGTERM, patience: float = 15) -> None:
        """Ask the process to end, kill it if it does not, and return when it is gone."""
        if (pid := self.pid()) is None:
            return
        with suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb", buffering=0) as handle:
            ended = select.poll()
            ended.register(handle, select.POLLIN)
            signal.pidfd_send_signal(handle.fileno(), request)
            signal.pidfd_send_signal(handle.fileno(), signal.SIGCONT)
            if not ended.poll(patience * 1000):
                signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
                ended.poll()

    def _read(self) -> str:
        try:
            return self.path.read_text()
        except FileNotFoundError:
            return ""


def _living(recorded: str) -> int | None:
    pid = recorded.partition(" ")[0]
    return int(pid) if pid.isdigit() and _identity(int(pid)) == recorded else None


def _identity(pid: int) -> str | None:
    try:
        # The fields after the program's name, which may itself hold spaces and brackets.
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, start_time = fields[0], fields[19]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if state in "ZX" else f"{pid} {start_time} {boot}"
