"""A command that the resident runs behaves like one that runs in its own process."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from tests.support.person import alive, family, new_person, tries
from tests.support.seat import FOREVER
from tests.support.stack import eventually

# A confined caller may not hand its command to a process with more rights.
CONFINED = ["setpriv", "--no-new-privs"]


@pytest.fixture(scope="module")
def services_owner():
    with new_person(ONLY_AT_THE_START="seen") as person:
        person.scripts(a="echo é", b="exit 1")
        del person.variables["ONLY_AT_THE_START"]
        yield person


@pytest.fixture
def person(services_owner):
    services_owner.prefix = []
    eventually((services_owner.home / "services/resident/socket").exists)
    return services_owner


def forks(person):
    return alive(family(person.pid_of("resident"))[1:])


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def loads_its_own_libraries(person, *words):
    ran = person.run(*words, variables={"PYTHONPROFILEIMPORTTIME": "1"})
    return "typer" in ran.stderr


@pytest.fixture
def waiting(person):
    """A `wait` that is under way, and the fork that runs it."""
    group = person.scripts("--detach", a=FOREVER, b=FOREVER)
    process = person.launch("wait", group["id"])
    assert process.stderr.readline()
    (fork,) = forks(person)
    yield process, fork
    process.kill()
    process.communicate()
    person.run("cancel", group["id"])


def test_only_a_caller_with_the_same_rights_and_view_hands_over(person):
    assert not loads_its_own_libraries(person, "list")
    assert loads_its_own_libraries(person, "doctor")
    for person.prefix in (CONFINED, ["prlimit", "--fsize=1000000000"], ["unshare", "--user", "--map-current-user"]):
        assert loads_its_own_libraries(person, "list")


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("list", 0),
        ("logs last a", 0),
        ("select last b", 2),
        ("compare nothing", 2),
        ("list --wrong", 2),
        ("diff --help", 0),
    ],
)
def test_the_output_and_the_status_are_the_same(person, words, status):
    seen = []
    for person.prefix in ([], CONFINED):
        ran = person.run(*words.split(), status=status, variables={"TZ": "UTC-11", "COLUMNS": "61", "FORCE_COLOR": "1"})
        seen.append((ran.stdout, ran.stderr))
    assert seen[0] == seen[1]
    assert any(seen[0])


def test_a_terminal_gets_its_colours_and_its_width(person):
    seen = []
    for person.prefix in ([], CONFINED):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 44, 0, 0))
        variables = {"TERM": "xterm", "COLUMNS": ""}
        assert person.launch("list", "--limit=1", variables=variables, stdout=theirs, stderr=theirs).wait() == 0
        seen.append(os.read(ours, 65536))
        os.close(ours)
        os.close(theirs)
    assert seen[0] == seen[1]
    assert b"\x1b[" in seen[0]


def test_it_has_the_callers_input_folder_and_further_descriptors(person):
    (person.folder / "given").write_text("from the folder\n")
    with open(person.folder / "other", "w+") as other:
        print("from a descriptor", file=other, flush=True)
        files = ["--file=given", f"--file=/proc/self/fd/{other.fileno()}"]
        scripts = tries(a="cat $BRANCHYARD_HANDOFF", b="cat *")
        group = person.json("run", "-", "--seat=shell", *files, *scripts, input="typed", pass_fds=[other.fileno()])
    previews = [each["output_preview"] for each in group["alternatives"]]
    assert previews == ["typed", "from a descriptor\nfrom the folder\n"]


def test_it_keeps_no_variable_of_the_command_that_started_the_services(person):
    assert Path(f"/proc/{person.pid_of('resident')}/environ").read_bytes() == b""


def test_loading_reads_no_setting_that_a_caller_could_have_otherwise():
    script = """if True:
        import os, sys
        def read(variables, name, usual=type(os.environ).__getitem__):
            frame = sys._getframe(1)
            while frame.f_globals["__name__"].partition(".")[0] in sys.stdlib_module_names:
                frame = frame.f_back
            print(frame.f_globals["__name__"].partition(".")[0])
            return usual(variables, name)
        type(os.environ).__getitem__ = read
        from branchyard.commands.resident.loading import load_commands
        load_commands()
    """
    readers = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    # Each fork has rich look again, and the others read only switches for their own debugging.
    assert "rich" in readers
    assert readers <= {"rich", "pydantic", "typer", "platformdirs"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_both_processes(waiting, number):
    process, fork = waiting
    process.send_signal(number)
    assert process.wait() == -number
    eventually(lambda: not alive([fork]))


def test_ctrl_z_stops_the_fork_too_and_a_kill_still_ends_it(waiting):
    process, fork = waiting
    for number, states in ((signal.SIGTSTP, "T"), (signal.SIGCONT, "SR"), (signal.SIGTSTP, "T")):
        process.send_signal(number)
        eventually(lambda states=states: state_of(fork) in states and state_of(process.pid) in states)
    process.kill()
    eventually(lambda: not alive([fork]))


def test_the_caller_says_so_if_the_fork_is_killed(waiting):
    process, fork = waiting
    os.kill(fork, signal.SIGKILL)
    assert "was killed" in process.stderr.read()
    assert process.wait() == 3


def test_commands_go_on_while_the_resident_hangs_or_is_replaced(person, waiting):
    process, _ = waiting
    os.kill(resident := person.pid_of("resident"), signal.SIGSTOP)
    assert loads_its_own_libraries(person, "list")
    os.kill(resident, signal.SIGKILL)
    eventually(lambda: not loads_its_own_libraries(person, "list"))
    person.run("cancel", "last")
    assert process.wait() == 1
