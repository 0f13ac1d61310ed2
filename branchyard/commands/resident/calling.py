"""The caller's side. Every command waits for this module's imports, so it has very few."""

import marshal
import os
import signal
import socket
import sys

# The others are rarely used, run for long, or start programs that may need to control the terminal.
COMMANDS = ("run", "continue", "list", "compare", "wait", "show", "diff", "logs", "cancel", "select", "apply", "usage")
SOCKET_NAME = "socket"
MOST_DESCRIPTORS = 200
PATIENCE_SECONDS = 1
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
RIGHTS = (b"Uid:", b"Gid:", b"Groups:", b"CapEff:", b"NoNewPrivs:", b"Seccomp:")


def circumstances() -> list[object]:
    """What a fork cannot take on from its caller, and so has to share with it."""
    with open("/proc/self/status", "rb") as status, open("/proc/self/limits", "rb") as limits:
        rights = [*(line for line in status if line.startswith(RIGHTS)), limits.read()]
    places = ("root", "ns/mnt", "ns/net", "ns/pid", "ns/user")
    views = [(each.st_dev, each.st_ino) for each in (os.stat(f"/proc/self/{place}") for place in places)]
    return [os.path.realpath(sys.prefix), os.path.realpath(__file__), sys.getfilesystemencoding(), rights, views]


def hand_over() -> int | None:
    """The command's exit status, or None if this process has to run the command."""
    words = sys.argv[1:]
    # A commit to a branch may run hooks or ask for a passphrase.
    if not words or words[0] not in COMMANDS or any(word.startswith("--branch") for word in words):
        return None
    try:
        descriptors = _inherited_descriptors()
        if descriptors[:3] != [0, 1, 2] or len(descriptors) > MOST_DESCRIPTORS or _is_background_job():
            return None
        connection = _connect()
    except OSError:
        return None
    with connection:
        try:
            pid, theirs = marshal.loads(connection.recv(65536))
            if theirs != circumstances():
                return None
            connection.settimeout(None)
            _send_request(connection, descriptors)
        except (OSError, EOFError, ValueError):
            return None
        return _wait_for(pid, connection)


def _inherited_descriptors() -> list[int]:
    """Not only the standard three: a shell passes `<(...)` as a further one."""
    listed = os.listdir("/proc/self/fd")
    # The listing names its own descriptor too, which is closed by now.
    return sorted(int(name) for name in listed if os.path.lexists(f"/proc/self/fd/{name}"))


def _is_background_job() -> bool:
    """The terminal stops a background job that asks a question. It would let the fork take the shell's input."""
    return os.isatty(0) and os.tcgetpgrp(0) != os.getpgrp()


def _connect() -> socket.socket:
    # `home_folder` takes longer to import than all the rest. A wrong guess is harmless, since the resident of any home
    # can run the command.
    usual = f"{os.environ.get('XDG_DATA_HOME') or '~/.local/share'}/branchyard"
    folder = os.open(os.path.expanduser(os.environ.get("BRANCHYARD_HOME") or usual) + "/services/resident", os.O_PATH)
    connection = socket.socket(socket.AF_UNIX)
    try:
        if (status := os.fstat(folder)).st_uid != os.geteuid() or status.st_mode & 0o077:
            raise PermissionError("another user could be listening there")
        connection.settimeout(PATIENCE_SECONDS)
        # This path is short enough for a socket, however long the home's is.
        connection.connect(f"/proc/self/fd/{folder}/{SOCKET_NAME}")
    except OSError:
        connection.close()
        raise
    finally:
        os.close(folder)
    return connection


def _send_request(connection: socket.socket, descriptors: list[int]) -> None:
    os.umask(umask := os.umask(0))
    streams = [(each.encoding, each.errors) for each in (sys.stdin, sys.stdout, sys.stderr)]
    request = marshal.dumps((sys.argv, dict(os.environb), umask, descriptors, streams))
    folder = os.open(".", os.O_PATH)
    try:
        socket.send_fds(connection, [b"\0"], [folder, *descriptors])
    finally:
        os.close(folder)
    connection.sendall(request)


def _wait_for(pid: int, connection: socket.socket) -> int:
    """Passes signals on to the fork until it ends, and then ends as it did."""
    passed_on = []

    def tell(number: int) -> None:
        try:  # noqa: SIM105 - contextlib is one more import
            os.killpg(pid, number)
        except ProcessLookupError:
            pass

    def end(number: int, _: object) -> None:
        passed_on.append(number)
        tell(number)

    def pause(*_: object) -> None:
        tell(signal.SIGSTOP)
        signal.raise_signal(signal.SIGSTOP)
        tell(signal.SIGCONT)

    for number, handler in (dict.fromkeys(ENDING_SIGNALS, end) | {signal.SIGTSTP: pause}).items():
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
    try:
        if status := connection.recv(1):
            return status[0]
    except ConnectionResetError:  # The fork ended before it had read the request.
        pass
    if passed_on:
        signal.signal(passed_on[-1], signal.SIG_DFL)
        signal.raise_signal(passed_on[-1])
    print("branchyard: the command's process was killed, perhaps for lack of memory", file=sys.stderr)
    return 3
