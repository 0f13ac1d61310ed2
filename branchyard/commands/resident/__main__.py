"""The resident. It listens in its current folder, and runs each command in a fork of itself."""

import fcntl
import gc
import marshal
import os
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from branchyard.commands.app import run_command
from branchyard.commands.display.output import look_at_terminal
from branchyard.commands.resident.calling import ENDING_SIGNALS, MOST_DESCRIPTORS, SOCKET_NAME, circumstances
from branchyard.commands.resident.loading import load_commands
from branchyard.embedded.installation import installation_stamp


def serve() -> NoReturn:
    stamp = installation_stamp()
    load_commands()
    gc.collect()
    # A fork's collector would write to every object, and so copy all the memory that it shares with this process.
    gc.freeze()
    # The kernel then reaps the forks.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(SOCKET_NAME, family=socket.AF_UNIX)
    while True:
        # If no process can be made just now, the caller sees the connection close and runs the command itself.
        with listener.accept()[0] as connection, suppress(OSError):
            if not os.fork():
                try:
                    listener.close()
                    _attend(connection, stamp)
                finally:
                    os._exit(0)


def _attend(connection: socket.socket, stamp: str) -> None:
    # After an upgrade, this process holds the old code.
    if installation_stamp() != stamp:
        return
    os.setsid()
    for number in (signal.SIGCHLD, *ENDING_SIGNALS):
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
    connection.sendall(marshal.dumps((os.getpid(), circumstances())))
    caller = _stand_in_for_caller(connection)
    _die_with(caller)
    status = _run()
    # Close the caller's pipes and release the command's locks before the caller can be seen to end.
    os.closerange(0, caller)
    os.closerange(caller + 1, os.sysconf("SC_OPEN_MAX"))
    os.write(caller, bytes([status]))


def _stand_in_for_caller(connection: socket.socket) -> int:
    """Takes on what the caller sends, and gives the connection's new descriptor."""
    folder, *received = socket.recv_fds(connection, 1, MOST_DESCRIPTORS + 1)[1]
    with connection.makefile("rb") as request:
        sys.argv, variables, umask, numbers, streams = marshal.load(request)
    os.fchdir(folder)
    os.close(folder)
    # Move all of them out of the way first, since one may have the number that another is to get.
    ours = [connection.detach(), *received]
    caller, *moved = (fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, max(*numbers, *ours) + 1) for each in ours)
    for descriptor in ours:
        os.close(descriptor)
    for descriptor, number in zip(moved, numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.umask(umask)
    os.environb.clear()
    os.environb.update(variables)
    time.tzset()
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, 1 if number == 2 else -1, encoding, errors, closefd=False)  # noqa: SIM115
        for number, mode, (encoding, errors) in zip(range(3), "rww", streams, strict=True)
    )
    look_at_terminal()
    return int(caller)


def _die_with(caller: int) -> None:
    """Has the kernel kill this process group when the connection closes, as it does if the caller is killed."""
    fcntl.fcntl(caller, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(caller, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(caller, fcntl.F_SETFL, os.O_ASYNC)
    # The caller may have gone before that.
    os.write(caller, b"")


def _run() -> int:
    """Ends as the interpreter would end the command's own process."""
    try:
        status = run_command()
    except SystemExit as ending:
        status = int(ending.code or 0)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except Exception:
        traceback.print_exc()
        status = 1
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        return status or 120
    return status


serve()
