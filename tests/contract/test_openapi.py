"""Schemathesis on the published description: no 500, and every answer has the shape that it promises."""

import subprocess
import sys

import pytest

from tests.support.stack import ADMIN_TOKEN

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"


@pytest.mark.parametrize("who", ["seat", "admin"])
def test_generated_requests_meet_no_fault(stack, seat, ended, tmp_path, who):
    if who == "admin":
        scope = ["--include-path-regex=^/v1/admin", f"--header=Authorization: Bearer {ADMIN_TOKEN}"]
    else:
        # Left out: what would end this lease, and a wait that would only take time.
        scope = ["--exclude-path-regex=^/v1/(admin|lease/release|events)"]
        scope += [f"--header={name}: {value}" for name, value in seat.headers.items()]
    options = ["--seed=7", "--max-examples=12", "--phases=fuzzing", f"--checks={CHECKS}", "--suppress-health-check=all"]
    run = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", "run", f"{stack.url}/openapi.json", *options, *scope],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert " passed" in run.stdout
