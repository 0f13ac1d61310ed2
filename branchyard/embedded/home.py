"""BRANCHYARD_HOME: where the embedded services keep their data, and a person their settings."""

import os
import secrets
import stat
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_data_path

from branchyard.embedded.files import locked, private_folder, write_private
from branchyard.embedded.ports import free_port
from branchyard.embedded.process import ProcessRecord
from branchyard.errors import Unavailable


class Home:
    def __init__(self) -> None:
        chosen = os.environ.get("BRANCHYARD_HOME")
        self.path = (Path(chosen).expanduser() if chosen else user_data_path("branchyard")).resolve()
        self.services = self.path / "services"
        self.supervisor = ProcessRecord(self.services / "supervisor")
        self.url_file = self.services / "url"
        self.admin_token_file = self.path / "admin-token"
        # Keys that commands found in their environment. They last until the services stop.
        self.exported_keys = self.services / "exported-keys"

    def create(self) -> "Home":
        if not self.path.exists() or not any(self.path.iterdir()):
            private_folder(self.path)
        # A folder that holds other things keeps its mode: all that goes into it is private by itself.
        status = self.path.stat()
        if status.st_uid != os.geteuid() or status.st_mode & stat.S_IWOTH:
            raise Unavailable(f"other users can write to {self.path}; set BRANCHYARD_HOME to a folder of your own")
        private_folder(self.services)
        return self

    def url(self) -> str | None:
        """The API's URL, once the services are ready."""
        try:
            return self.url_file.read_text() if self.supervisor.pid() else None
        except FileNotFoundError:
            return None

    def admin_token(self) -> str:
        return self._secret(self.admin_token_file, "by-admin-")

    def holder(self) -> str:
        """What all of a person's commands hold leases as, so that none of them fences another."""
        return self._secret(self.path / "holder", "person-")

    def closed_port(self) -> int:
        """It lasts: a Pod that outlives a restart would take a port that we had left for one that a policy closes."""
        return int(self._kept(self.services / "closed-port", lambda: str(free_port())))

    def _secret(self, path: Path, prefix: str) -> str:
        return self._kept(path, lambda: prefix + secrets.token_hex(32))

    def _kept(self, path: Path, make: Callable[[], str]) -> str:
        if not path.exists():
            with locked(self.create().services / "secrets.lock"):
                if not path.exists():
                    write_private(path, make())
        return path.read_text(encoding="utf-8-sig").strip()
