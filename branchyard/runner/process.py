"""Starts a harness or a check, and watches it to its end."""

from __future__ import annotations

import codecs
import contextlib
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable

from . import init, renames
from .failure import Failure
from .memory import MemoryLimit
from .priority import SessionPriorities
from .protocol import RUNNER_PYTHON

Sink = Callable[[bytes], None]
MEMORY_INTERVAL_SECONDS = 0.1


def spawn(command: list[str], environment: dict[str, str], descriptors: tuple[int, int, int]) -> int:
    """Starts `command` in a process group of its own, on the given standard input, output and error."""
    name = command[0]
    folders = [""] if "/" in name else environment.get("PATH", "").split(":")
    for path in (os.path.join(folder, name) for folder in folders):
        if os.path.isfile(path):
            return os.posix_spawn(
                path,
                [path, *command[1:]],
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, ours, its) for its, ours in enumerate(descriptors)],
                # conda's Python lacks setsid here. A process group is enough, since a sandbox has no terminal.
                setpgroup=0,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
    raise FileNotFoundError(2, "it is not installed there")


class Process:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.has_ended = False
        command = [sys.executable if word == RUNNER_PYTHON else word for word in command]
        stdin, self._stdin = os.pipe()
        self._stdout, stdout = os.pipe()
        self._stderr, stderr = os.pipe()
        try:
            self._pid = spawn(command, environment, (stdin, stdout, stderr))
        except OSError as error:
            raise Failure(
                "harness_missing",
                f"The sandbox cannot run {command[0]!r}: {error.strerror}. Install it in the seat's image,"
                " or for local sandboxes on the worker's PATH or in one of the seat's folders.",
            ) from None
        finally:
            for descriptor in (stdin, stdout, stderr):
                os.close(descriptor)

    def wait_until_loaded(self) -> None:
        """Waits until the process writes to standard error, which signals that it has loaded, or exits."""
        select.select([self._stderr], [], [])

    def close_input(self, data: bytes = b"") -> None:
        def write() -> None:
            with contextlib.suppress(BrokenPipeError), open(self._stdin, "wb") as pipe:
                pipe.write(data)

        if len(data) <= select.PIPE_BUF:
            write()
        else:
            threading.Thread(target=write, daemon=True).start()

    def kill(self) -> None:
        """Kills the main process from another thread. `supervise` then kills its descendants."""
        if not self.has_ended:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def supervise(self, stdout: Sink, stderr: Sink, deadline: float, memory: MemoryLimit | None) -> int:
        """The exit code. Returns or fails only once no descendant is left and all output is read."""
        streams = {self._stdout: _Stream(stdout), self._stderr: _Stream(stderr)}
        try:
            return self._wait(streams, deadline, memory)
        finally:
            self.has_ended = True
            init.end_descendants()
            renames.wait_until_idle()
            for descriptor, stream in streams.items():
                while stream.read(descriptor):
                    pass

    def _wait(self, streams: dict[int, _Stream], deadline: float, memory: MemoryLimit | None) -> int:
        child_exit = init.wake_on_child_exit()
        sessions = SessionPriorities()
        next_scan = time.monotonic() + MEMORY_INTERVAL_SECONDS if memory else deadline
        while (exit_code := init.reap().get(self._pid)) is None:
            now = time.monotonic()
            if now >= deadline:
                raise Failure("timed_out", "It was stopped at its time limit.")
            if memory and now >= next_scan:
                memory.enforce()
                sessions.lower()
                next_scan = now + MEMORY_INTERVAL_SECONDS
            for ready in select.select([child_exit, *streams], [], [], min(deadline, next_scan) - now)[0]:
                if ready == child_exit:
                    os.read(child_exit, 4096)
                elif not streams[ready].read(ready):
                    del streams[ready]
        return exit_code


class _Stream:
    """Turns a pipe's bytes into UTF-8 without NUL."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self, descriptor: int) -> bool:
        block = os.read(descriptor, 65536)
        if text := self._decoder.decode(block, final=not block):
            self._sink(text.replace("\0", "\ufffd").encode())
        return bool(block)
