"""An interrupt ends the work even if it arrives in code that cannot pass an exception on."""

import signal
import subprocess
import sys

import pytest

PROGRAM = """
import runpy, signal, sys, time

class Finaliser:
    def __del__(self):
        {in_finaliser}

def work(*_):
    Finaliser()
    time.sleep({seconds})
    print("went on")
    sys.exit()

{start}
"""
COMMAND = """
from branchyard.commands import app, list
list.list_groups = lambda: work()
sys.argv = ["branchyard", "list"]
sys.exit(app.run_command())
"""
# The background process begins by reading its input.
BACKGROUND = """
sys.stdin = type("Input", (), {"read": work})()
runpy.run_module("branchyard.commands.detached.background", run_name="__main__")
"""


def run(start, in_finaliser, seconds):
    program = PROGRAM.format(start=start, in_finaliser=in_finaliser, seconds=seconds)
    return subprocess.run(["env", "--default-signal", sys.executable, "-c", program], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("start", "name", "status"),
    [(COMMAND, "SIGINT", 130), (BACKGROUND, "SIGTERM", -signal.SIGINT)],
    ids=["command", "background"],
)
def test_an_interrupt_that_python_ignores_is_sent_again(start, name, status):
    ended = run(start, f"signal.raise_signal(signal.{name})", seconds=20)
    assert (ended.returncode, ended.stdout) == (status, "")
    assert "Exception ignored" not in ended.stderr


def test_other_ignored_exceptions_are_reported_and_end_nothing():
    ended = run(COMMAND, "1 / 0", seconds=0.2)
    assert ended.stdout == "went on\n"
    assert "ZeroDivisionError" in ended.stderr
