"""Creates, watches and removes jails. They outlive the worker, as Pods do."""

import asyncio
import compileall
import contextlib
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import AsyncIterator
from pathlib import Path
from uuid import UUID

from activities.bubblewrap.command import JailCommand
from activities.bubblewrap.host import only_host
from activities.bubblewrap.memory import HostMemory
from activities.bubblewrap.problems import explain
from activities.bubblewrap.records import Record
from activities.bubblewrap.view import PACKAGE, SOCKET_FOLDER, JailView, view_for
from activities.runner_environment import runner_environment
from activities.runtime import CannotCreate, Runtime, SandboxProblem, SandboxSpec
from branchyard.contract.office.seats import SandboxSettings
from branchyard.disks import require_room
from branchyard.errors import Unavailable
from branchyard.runner import protocol
from branchyard.settings import Settings

VIEW_SECONDS = 2
NO_MEMORY = SandboxProblem("no_room", "host_exhausted", "The host has no memory to spare for another jail.")


@contextlib.asynccontextmanager
async def open_runtime(settings: Settings, installation_id: UUID) -> AsyncIterator[Runtime]:
    if not settings.sandbox_listen.startswith("unix:") or not settings.jail_folder:
        raise Unavailable(
            "The bubblewrap runtime needs BRANCHYARD_SANDBOX_LISTEN=unix:PATH and BRANCHYARD_JAIL_FOLDER."
        )
    socket = Path(settings.sandbox_listen.removeprefix("unix:"))
    folder = settings.jail_folder / str(installation_id)
    jails = Jails(find_bubblewrap(settings.bubblewrap), folder, socket, settings.jails_memory_mib)
    async with only_host(settings.database_url.get_secret_value(), jails.folder):
        guarding = asyncio.create_task(jails.memory.guard())
        try:
            yield jails
        finally:
            guarding.cancel()


def find_bubblewrap(chosen: Path | None) -> Path:
    if found := shutil.which(chosen or "bwrap"):
        return Path(found)
    raise Unavailable(f"{chosen or 'bwrap'} is not installed. Install bubblewrap, or set BRANCHYARD_BUBBLEWRAP.")


class Jails:
    def __init__(self, bubblewrap: Path, folder: Path, socket: Path, memory_mib: int | None = None) -> None:
        self.folder = folder.resolve()
        self.memory = HostMemory(self.folder, memory_mib)
        self._bubblewrap = bubblewrap
        self._socket = socket.absolute()
        self._views: dict[str, tuple[float, JailView]] = {}
        # The jails that `watch` is waiting on. They are known to be running, so `survey` need not read their records.
        self._seen_running: set[UUID] = set()
        self._viewing = threading.Lock()
        for private in (self.folder.parent, self.folder):
            private.mkdir(0o700, parents=True, exist_ok=True)
        if not self._socket.parent.exists():  # The API has not started yet.
            self._socket.parent.mkdir(parents=True, exist_ok=True)
            self._socket.parent.chmod(0o755)
        # A jail cannot write bytecode, and would compile the runner anew each time.
        compileall.compile_dir(PACKAGE / "runner", quiet=2)

    async def create(self, spec: SandboxSpec) -> str:
        return await asyncio.to_thread(self._create, spec)

    async def watch(self, sandbox_id: UUID, known: SandboxProblem | None) -> SandboxProblem | None:
        record = Record(self.folder, sandbox_id)
        if (process := await asyncio.to_thread(record.open_process)) is not None:
            try:
                if known:
                    return None
                self._seen_running.add(sandbox_id)
                await process.exited()
            finally:
                self._seen_running.discard(sandbox_id)
                process.close()
        problem = self._why_ended(record)
        if problem == known:  # An ended jail never changes again.
            await asyncio.Event().wait()
        return problem

    async def remove(self, sandbox_id: UUID) -> None:
        await end_jail(Record(self.folder, sandbox_id))

    async def survey(self) -> dict[UUID, SandboxProblem | None]:
        return await asyncio.to_thread(lambda: {one.id: self._problem(one) for one in Record.all_in(self.folder)})

    def _problem(self, record: Record) -> SandboxProblem | None:
        if record.id in self._seen_running:
            return None
        if (process := record.open_process()) is None:
            return self._why_ended(record)
        process.close()
        return None

    def _why_ended(self, record: Record) -> SandboxProblem:
        return explain(record.last_words(), self._bubblewrap)

    def _create(self, spec: SandboxSpec) -> str:
        record = Record(self.folder, spec.id)
        if record.pid() is None:
            self._require_room()
        with record.locked() as file:
            if not file.read():
                try:
                    self._start(spec, record, file.fileno())
                except ValueError as error:
                    raise CannotCreate(
                        SandboxProblem("refused", "jail_refused", f"No jail can start: {error}.")
                    ) from None
        if (pid := record.pid()) is None:
            raise CannotCreate(self._why_ended(record))
        return str(pid)

    def _require_room(self) -> None:
        try:
            require_room(self.folder)
        except Unavailable as full:
            raise CannotCreate(SandboxProblem("refused", "disk_full", f"No jail can start: {full.message}.")) from None
        if not self.memory.has_room_for_a_jail():
            raise CannotCreate(NO_MEMORY)

    def _start(self, spec: SandboxSpec, record: Record, record_descriptor: int) -> None:
        view = self._view(spec.settings)
        runner = [*protocol.runner_command(str(view.python)), str(spec.id)]
        resources = spec.settings.resources
        with (
            # Files count as memory, which the runner only samples. So no tmpfs may be larger than the memory limit.
            JailCommand(self._bubblewrap, spec.id, view, min(resources.disk_mib, resources.memory_mib)) as command,
            record.memory.open("wb") as memory,
            record.errors.open("wb") as errors,
        ):
            process = subprocess.Popen(
                [*command.words, "--info-fd", str(record_descriptor), *runner],
                # The variables are not passed with --setenv, because every user of the host can read a command line.
                env=self._environment(spec, view),
                stdin=subprocess.DEVNULL,
                stdout=memory,
                stderr=errors,
                pass_fds=[record_descriptor, *command.descriptors],
                start_new_session=True,
                cwd="/",
                umask=0o022,
            )
        threading.Thread(target=_reap, args=[process], daemon=True).start()

    def _view(self, settings: SandboxSettings) -> JailView:
        """Cached briefly for a burst of jails, since working out a view takes as long as the rest of a start."""
        key, now = settings.model_dump_json(), time.monotonic()
        with self._viewing:
            self._views = {key: kept for key, kept in self._views.items() if now - kept[0] < VIEW_SECONDS}
            if key not in self._views:
                view = view_for(settings, self._socket.parent)
                self._check_privacy(view)
                self._views[key] = now, view
            return self._views[key][1]

    def _check_privacy(self, view: JailView) -> None:
        for source in (*view.read_only.values(), *view.throwaway.values()):
            for private in (self.folder, Path.home().resolve()):
                if private.is_relative_to(source.resolve()):
                    raise ValueError(f"{source} would show it {private}; name a narrower folder")

    def _environment(self, spec: SandboxSpec, view: JailView) -> dict[str, str]:
        return runner_environment(spec, f"unix:{SOCKET_FOLDER / self._socket.name}") | {
            "PATH": ":".join(view.search_path),
            protocol.IDENTITY_VARIABLE: spec.identity,
            protocol.MEMORY_VARIABLE: str(spec.settings.resources.memory_mib),
            protocol.PROCESSES_VARIABLE: str(spec.settings.resources.processes),
            **({protocol.HELP_RENAMES_VARIABLE: "1"} if os.geteuid() else {}),
        }


def _reap(bubblewrap: subprocess.Popen[bytes]) -> None:
    """Waits for bubblewrap to exit, and kills whatever is left in its process group.

    If bubblewrap cannot write the record, it exits and leaves behind a child that is blocked for ever. A jail that
    has started is not affected, because it has a session of its own.
    """
    os.waitid(os.P_PID, bubblewrap.pid, os.WEXITED | os.WNOWAIT)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(bubblewrap.pid, signal.SIGKILL)
    bubblewrap.wait()


async def end_jail(record: Record) -> None:
    while True:
        pid = await asyncio.to_thread(record.pid)
        if process := await asyncio.to_thread(record.open_process):
            with process:
                process.send(signal.SIGKILL)
                await process.exited()
        if await asyncio.to_thread(record.delete, pid):
            return
