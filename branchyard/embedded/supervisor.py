"""Starts one home's services, restarts a part that dies, and ends them all on a signal."""

import fcntl
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from branchyard.embedded.ballast import tend_ballast
from branchyard.embedded.files import open_private, write_private
from branchyard.embedded.home import Home
from branchyard.embedded.parts.part import Part
from branchyard.embedded.parts.ports import LOOPBACK, free_port, hold
from branchyard.embedded.programs import ensure_programs
from branchyard.embedded.services import Services, probing_jails
from branchyard.errors import Unavailable

LOOK_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 10


class AlreadyRunning(Unavailable):
    pass


@contextmanager
def sole_supervisor(home: Home) -> Iterator[None]:
    with open(home.create().services / "supervisor.lock", "a", opener=open_private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning(
                f"the services of {home.path} are already running; end them with `branchyard stop`"
            ) from None
        home.url_file.unlink(missing_ok=True)
        yield


def supervise(
    home: Home,
    on_ready: Callable[[str], None],
    *,
    before_stop: Callable[[], None] = lambda: None,
    port: int | None = None,
    usual_port: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """Returns after a signal, or the deletion of the home, when every process has ended."""
    with sole_supervisor(home), ExitStack() as until_stopped:
        tend_ballast(ballast := home.services / "ballast")
        home.supervisor.write(os.getpid())
        write_private(home.stamp_file, home.stamp())
        programs = ensure_programs()
        services = Services(home, programs)
        keeper = _Keeper(services)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, SIGHUP stays ignored. SIGINT does not, since a shell ignores it in every background job.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: keeper.ask_to_stop())
        try:
            # Stop any parts that a killed supervisor left running. Their jails keep running under the new parts.
            services.stop_parts()
            # Held here, so that nobody can take the port while the API restarts.
            held = until_stopped.enter_context(_hold_port(home, port, usual_port))
            url = f"http://{LOOPBACK}:{held.getsockname()[1]}"
            services.configure(held, url, settings or {})
            with probing_jails(programs, needed=(settings or {}).get("runtime") != "kubernetes"):
                started = keeper.start()
            if started:
                write_private(home.url_file, url)
                on_ready(url)
                while not keeper.signalled and home.supervisor.is_intact():
                    time.sleep(LOOK_SECONDS)
                    tend_ballast(ballast)
                if keeper.signalled:
                    before_stop()
        finally:
            if home.supervisor.is_intact():
                home.url_file.unlink(missing_ok=True)
                keeper.stop_restarting()
                services.stop()
                ballast.unlink(missing_ok=True)
            else:
                # The home was deleted, so no later command could end the parts. Delete no files: any that exist now
                # belong to a new home.
                keeper.stop_restarting()
                services.stop_parts()


def _hold_port(home: Home, asked: int | None, usual: int | None) -> socket.socket:
    """Binds the API's port. A home reuses its last port when it can, so that clients' settings stay valid."""
    remembered, last = home.services / "port", None
    with suppress(FileNotFoundError, ValueError):
        last = int(remembered.read_text())
    candidates = [asked] if asked else [usual, last, free_port()]
    if not (held := next(filter(None, map(hold, filter(None, candidates))), None)):
        raise Unavailable(f"port {candidates[-1]} is in use or not allowed; choose another with --port")
    write_private(remembered, str(held.getsockname()[1]))
    return held


class _Keeper:
    """One thread for each part starts it, and starts it again whenever it dies."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self.signalled = False
        self._stopping = threading.Event()
        self._threads: dict[Part, threading.Thread] = {}
        self._ready: set[Part] = set()
        self._failure: Exception | None = None

    def ask_to_stop(self) -> None:
        self.signalled = True

    def start(self) -> bool:
        """Starts every part and waits until the servers are ready. False if a signal arrived first."""
        services = self._services
        # The API and the worker wait for the servers by themselves, and load their modules meanwhile.
        self._keep(services.postgres, services.temporal, services.worker, services.api)
        if not self._wait_for(services.postgres, services.temporal, services.worker):
            return False
        services.rest_is_up.touch()
        if not self._wait_for(services.api):
            return False
        # Commands also work without the resident, so nothing waits for it.
        self._keep(services.resident)
        return True

    def stop_restarting(self) -> None:
        self._stopping.set()
        for part, thread in self._threads.items():
            thread.join(LOOK_SECONDS)
            while thread.is_alive():
                # The thread is waiting for its part to get ready. Stopping the part ends that wait.
                part.stop()
                thread.join(LOOK_SECONDS)

    def _keep(self, *parts: Part) -> None:
        for part in parts:
            self._threads[part] = threading.Thread(target=self._run, args=[part])
            self._threads[part].start()

    def _wait_for(self, *parts: Part) -> bool:
        while not self._ready.issuperset(parts) and not self.signalled:
            if self._failure:
                raise self._failure
            time.sleep(0.01)
        return not self.signalled

    def _run(self, part: Part) -> None:
        try:
            part.start()
        except Exception as failure:  # raised again in the main thread
            self._failure = failure
            return
        self._ready.add(part)
        pause = LOOK_SECONDS
        while not self._stopping.wait(pause):
            if part.running:
                continue
            _report(f"{part.name} ended, and is being started again. Its log: {part.log}")
            try:
                part.start()
                pause = LOOK_SECONDS
            except (Unavailable, OSError) as failure:
                _report(str(failure))
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)


def _report(message: str) -> None:
    # Neither a full disk nor a closed terminal may end the restarts.
    with suppress(OSError):
        print(time.strftime("%F %T"), message, file=sys.stderr)
