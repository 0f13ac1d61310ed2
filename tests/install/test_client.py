"""The client-only distribution, installed outside the checkout and used against a real server."""

import subprocess
import sys

import pytest

from tests.install.test_install import git_url
from tests.support.person import REPOSITORY, Person
from tests.support.project import Project

pytestmark = pytest.mark.timeout(600)

EVERY_MODULE = """
import importlib, importlib.metadata, pkgutil, sys

# Without the modules that only Unix has, all but `apply` still loads.
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
from branchyard import Admin, Client, connect, create_snapshot
for name in ("fcntl", "grp", "pwd", "resource", "termios"):
    del sys.modules[name]

import branchyard
for module in pkgutil.walk_packages(branchyard.__path__, "branchyard."):
    if not module.name.startswith("branchyard.runner."):
        importlib.import_module(module.name)
print(*{file.parts[0].split("-")[0] for file in importlib.metadata.files("branchyard-client")})
print(*(each.name for each in importlib.metadata.distributions()))
try:
    connect()
except branchyard.Invalid as error:
    print(error.message)
"""
WHOLE_JOB = """
import sys, branchyard

tries = {"off": "echo off > answer", "right": "echo right > answer"}
group = branchyard.connect(*sys.argv[1:]).start("Mend it", tries, repo=".", checks=["grep -x right answer"]).wait()
print(group.select().name, group.apply().file_count)
"""


@pytest.mark.parametrize("kind", ["wheel", "git URL"])
def test_the_client_is_small_and_does_the_whole_job(kind, seat, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if kind == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, REPOSITORY / "client"], check=True)
        [source] = tmp_path.glob("*.whl")
    else:
        source = git_url(tmp_path / "source") + "#subdirectory=client"
    subprocess.run([*pip, "--python", tmp_path / "venv/bin/python", "install", "--no-compile", source], check=True)

    project = Project(tmp_path / "project", {"answer": b"wrong\n"})
    person = Person(project.root, home=tmp_path / "home", programs=tmp_path / "venv/bin")
    top_level, installed, refusal = person.run("-c", EVERY_MODULE, program="python").stdout.splitlines()
    assert set(top_level.split()) == {"branchyard", "branchyard_client"}
    assert len(installed.split()) <= 9, installed
    needed = {name for name in installed.split() if not name.startswith(("pydantic", "typing", "annotated"))}
    assert needed == {"branchyard-client", "isal", "platformdirs", "rfc8785"}
    assert "has no local services" in refusal

    seat.post("/v1/lease/release", {})
    assert person.run("-c", WHOLE_JOB, seat.http.base_url, seat.token, program="python").stdout == "right 1\n"
    assert project.files() == {"answer": b"right\n"}
