"""The embedded Temporal: the dev server with its UI, on loopback only."""

from collections.abc import Mapping
from pathlib import Path

from branchyard.embedded.part import Part
from branchyard.embedded.ports import LOOPBACK, free_port

SEARCH_ATTRIBUTES = ("BranchyardSeat", "BranchyardGroup")
# Postgres holds the truth, so losing Temporal's last commits to a power cut costs nothing.
PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL")
DYNAMIC_CONFIG = (
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    "system.enableActivityEagerExecution=true",
    "system.enableEagerWorkflowStart=true",
    "frontend.enableServerVersionCheck=false",
)


class Temporal(Part):
    name = "Temporal"
    tuning: tuple[str, ...] = (
        *(f"--sqlite-pragma={pragma}" for pragma in PRAGMAS),
        *(f"--dynamic-config-value={value}" for value in DYNAMIC_CONFIG),
    )
    # Trades some memory for less time in Go's collector.
    memory: Mapping[str, str] = {"GOGC": "400", "GOMEMLIMIT": "768MiB"}

    def __init__(self, folder: Path, programs: Path) -> None:
        super().__init__(folder)
        self._programs = programs
        self._port, self._ui_port = free_port(), free_port()
        self.address = f"{LOOPBACK}:{self._port}"
        self.ui_url = f"http://{LOOPBACK}:{self._ui_port}"
        self._whole = self.folder / "whole"

    def start(self) -> None:
        super().start()
        self._whole.touch()

    def launch(self) -> int:
        # The server makes its schema only in a new file, so one that never came up must go.
        if not (self._whole.exists() and (self.folder / "temporal.db").exists()):
            for path in (self._whole, *self.folder.glob("temporal.db*")):
                path.unlink(missing_ok=True)
        options = [
            *("--disable-config-env", "--disable-config-file", "--db-filename=temporal.db"),
            *(f"--ip={LOOPBACK}", f"--port={self._port}", f"--ui-port={self._ui_port}"),
            *self.tuning,
            *(f"--search-attribute={name}=Keyword" for name in SEARCH_ATTRIBUTES),
        ]
        command: list[str | Path] = [self._programs / "temporal", "server", "start-dev", *options]
        # It does not start without a user name, which a container's uid may lack.
        return self.spawn(command, env={"HOME": str(self.folder), "USER": "branchyard", **self.memory})

    def is_ready(self) -> bool:
        # It prints its addresses last, after it has registered the search attributes.
        return f":{self._ui_port}\n" in self.logged()
