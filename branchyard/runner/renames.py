"""Lets programs rename the folders of an overlay that an ordinary user has mounted.

Linux refuses that with EXDEV for a folder of the lower layer, so `git mv` would fail. A seccomp filter therefore pauses
each rename. If it names such a folder, the runner rebuilds the folder in the upper layer, with the same name and files.
The kernel then does the rename itself, with all its usual checks. See `man seccomp_unotify`.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import stat
import struct
import threading

from .protocol import OVERLAY_INODE_MASK

X86_RENAME = 82
# For each machine: seccomp's name for it, the number of the seccomp call, and the numbers of the calls that rename.
MACHINES = {"x86_64": (0xC000003E, 317, (X86_RENAME, 264, 316)), "aarch64": (0xC00000B7, 277, (38, 276))}
LOAD, JUMP_IF_EQUAL, RETURN, ALLOW, NOTIFY = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
SET_FILTER, NEW_LISTENER, IGNORE_SIGNALS_ONCE_RECEIVED = 1, 1 << 3, 1 << 5
RECEIVE, SEND, SET_FLAGS, WAKE_ON_SAME_CORE, CONTINUE = 0xC0502100, 0xC0182101, 0x40082104, 1, 1
# The notice's id, the calling thread, the call's number and its first five arguments.
NOTICE = struct.Struct("QI4xi12x5Q8x")
AT_FDCWD, RENAME_EXCHANGE, PATH_BYTES = -100, 2, 4096

_libc = ctypes.CDLL(None)
_busy = threading.Lock()


def start_helping() -> bool:
    """Covers the processes that this thread starts from now on. False if the host does not allow it."""
    if not (machine := MACHINES.get(os.uname().machine)) or not _may_read_descendants():
        return False
    listener = -1

    def serve() -> None:
        wait_until_idle()
        while listener >= 0:
            _answer_next(listener)

    with _busy:
        # Started before the filter exists, so that this thread's own renames are not paused.
        threading.Thread(target=serve, daemon=True).start()
        listener = _install_filter(*machine)
    return listener >= 0


def wait_until_idle() -> None:
    """A program can be killed in the middle of a rename. Its folder is whole again when this returns."""
    with _busy:
        pass


def _may_read_descendants() -> bool:
    with contextlib.suppress(FileNotFoundError), open("/proc/sys/kernel/yama/ptrace_scope", "rb") as scope:
        return int(scope.read()) <= 1
    return True


def _install_filter(architecture: int, seccomp: int, renames: tuple[int, ...]) -> int:
    """Gives the descriptor on which the renames arrive, or -1. Only one such filter can cover a process."""
    # Each step is an operation, how many steps to skip if its test holds and if it does not, and a value.
    steps = [(LOAD, 0, 0, 4), (JUMP_IF_EQUAL, 0, len(renames) + 1, architecture), (LOAD, 0, 0, 0)]
    steps += [(JUMP_IF_EQUAL, len(renames) - position, 0, number) for position, number in enumerate(renames)]
    steps += [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    listener = int(_libc.syscall(seccomp, SET_FILTER, NEW_LISTENER | IGNORE_SIGNALS_ONCE_RECEIVED, program))
    _libc.ioctl(listener, SET_FLAGS, WAKE_ON_SAME_CORE)
    return listener


def _answer_next(listener: int) -> None:
    notice = ctypes.create_string_buffer(NOTICE.size)
    if _libc.ioctl(listener, ctypes.c_ulong(RECEIVE), notice):  # A signal came, or the caller has gone.
        return
    notice_id, thread, number, *arguments = NOTICE.unpack(notice.raw)
    if number == X86_RENAME:
        arguments = [AT_FDCWD, arguments[0], AT_FDCWD, arguments[1], 0]
    start, old, other_start, new, flags = arguments
    for folder, address in [(start, old), (other_start, new)] if flags & RENAME_EXCHANGE else [(start, old)]:
        # After any failure, the kernel gives the caller its own answer.
        with _busy, contextlib.suppress(OSError, OverflowError, RecursionError):
            _make_movable(_path_named(thread, ctypes.c_int(folder).value, address))
    _libc.ioctl(listener, ctypes.c_ulong(SEND), struct.pack("QqiI", notice_id, 0, 0, CONTINUE))


def _path_named(thread: int, folder: int, address: int) -> bytes:
    """The path that the thread has at `address`, which is relative to its open `folder`."""
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        path = os.pread(memory, PATH_BYTES, address).partition(b"\0")[0]
    finally:
        os.close(memory)
    start = f"/proc/{thread}/cwd" if folder == AT_FDCWD else f"/proc/{thread}/fd/{folder}"
    return os.path.join(start.encode(), path).rstrip(b"/")


def _make_movable(path: bytes) -> None:
    status = os.lstat(path)
    parent, name = os.path.split(path)
    if stat.S_ISDIR(status.st_mode) and status.st_ino > OVERLAY_INODE_MASK and name not in (b".", b".."):
        # Resolved now, because the path may lead through the folder that is about to be rebuilt.
        parent = os.path.realpath(parent)
        path, aside = os.path.join(parent, name), os.path.join(parent, b".%s" % os.urandom(8).hex().encode())
        _move(path, aside)
        os.rename(aside, path)


def _move(old: bytes, new: bytes) -> None:
    """Renames a file or a folder, file by file where it must. After a failure, everything is back at `old`."""
    try:
        os.rename(old, new)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    status = os.lstat(old)
    os.mkdir(new)
    try:
        for name in os.listdir(old):
            _move(old + b"/" + name, new + b"/" + name)
        os.rmdir(old)
    except (OSError, RecursionError):
        for name in os.listdir(new):
            os.rename(new + b"/" + name, old + b"/" + name)
        os.rmdir(new)
        raise
    os.chmod(new, status.st_mode)
    os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
