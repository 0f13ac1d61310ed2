"""Process descriptors, which unlike pids can never come to mean another process.

Called by number, because Pythons built against an old C library (uv's, conda's) may lack os.pidfd_open.
"""

import asyncio
import contextlib
import ctypes
import os
import signal

PIDFD_SEND_SIGNAL = 424
PIDFD_OPEN = 434
_libc = ctypes.CDLL(None, use_errno=True)


def _call(*arguments: int) -> int:
    answer: int = _libc.syscall(*map(ctypes.c_long, arguments))
    if answer < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return answer


def open_process(pid: int) -> int:
    return _call(PIDFD_OPEN, pid, 0)


def kill(descriptor: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        _call(PIDFD_SEND_SIGNAL, descriptor, signal.SIGKILL, 0, 0)


async def exited(descriptor: int) -> None:
    loop = asyncio.get_running_loop()
    event = asyncio.Event()
    loop.add_reader(descriptor, event.set)
    try:
        await event.wait()
    finally:
        loop.remove_reader(descriptor)
