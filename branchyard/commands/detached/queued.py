"""The record of a detached run whose group has not started. The server knows nothing of such a run."""

import fcntl
import math
import os
import signal
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from uuid import UUID

from pydantic import BaseModel

from branchyard.embedded.files import write_private
from branchyard.errors import BY_CODE, BranchyardError, Conflict
from branchyard.home_folder import home_folder
from branchyard.person.session import server_url

POLL_SECONDS = 0.05
LOST = "its background process ended early, as at a restart of the machine; run it again"


class QueuedRun(BaseModel):
    """The background process deletes it once the group has started. If that fails, it stays, with the error."""

    # The id that the group will have.
    id: UUID
    created_at: datetime
    server: str | None
    project: str | None
    handoff_preview: str
    pid: int
    error_code: str = Conflict.code
    error_message: str = LOST

    @property
    def log(self) -> Path:
        return log_path(self.id)

    @property
    def _record(self) -> Path:
        return self.log.with_suffix(".json")

    def save(self) -> None:
        write_private(self._record, self.model_dump_json())

    def delete(self) -> None:
        self._record.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)

    def is_waiting(self) -> bool:
        """The background process holds a lock on its log. Unlike a process id, that cannot outlive it."""
        try:
            with self.log.open("rb") as log:
                fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def failure(self) -> BranchyardError | None:
        """Why the group will never start. None if it has started, or still may."""
        if self.is_waiting() or not (ended := _read(self._record)):
            return None
        return BY_CODE[ended.error_code](f"group {str(self.id)[:8]} did not start: {ended.error_message}")

    def output(self) -> str:
        with suppress(FileNotFoundError):
            return self.log.read_text(encoding="utf-8", errors="replace")
        return ""

    def cancel(self, patience: float = math.inf) -> None:
        """Returns once the background process has cancelled its setup or baseline, or is killed after `patience`."""
        kill_at = time.monotonic() + patience
        # It may have been paused, and would then never act on the request.
        self._send(signal.SIGTERM, signal.SIGCONT)
        while self.is_waiting():
            if time.monotonic() > kill_at:
                self._send(signal.SIGKILL)
            time.sleep(POLL_SECONDS)
        # A process that is still starting up ends without recording a reason.
        if (ended := _read(self._record)) and ended.error_message == LOST:
            ended.error_message = "it was cancelled"
            ended.save()

    def _send(self, *signals: signal.Signals) -> None:
        if self.is_waiting():
            with suppress(ProcessLookupError):
                for number in signals:
                    os.kill(self.pid, number)


def log_path(group_id: UUID) -> Path:
    return home_folder() / "queued" / f"{group_id}.log"


def queued_runs() -> list[QueuedRun]:
    """Those for the server in use, newest first."""
    found = filter(None, map(_read, (home_folder() / "queued").glob("*.json")))
    return sorted((run for run in found if run.server == server_url()), key=lambda run: run.created_at, reverse=True)


def _read(record: Path) -> QueuedRun | None:
    with suppress(FileNotFoundError, ValueError):
        return QueuedRun.model_validate_json(record.read_bytes())
    return None
