"""`branchyard serve --runtime kubernetes`, as a person runs it."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.kubernetes.cluster import IMAGE
from tests.support.stack import eventually, private_folder

BRANCHYARD = Path(sys.executable).with_name("branchyard")


def test_a_group_runs_on_pods_behind_a_closed_port_that_outlasts_a_restart(cluster):
    chosen = cluster.stack_settings()
    where = ["--namespace", chosen["namespace"], "--image", IMAGE, "--sandbox-listen", chosen["sandbox_listen"]]

    @contextmanager
    def serving():
        with subprocess.Popen([BRANCHYARD, "serve", "--runtime", "kubernetes", *where], env=environment) as server:
            try:
                eventually(lambda: server.poll() is not None or (home / "services/url").exists())
                assert server.poll() is None
                yield
            finally:
                server.terminate()

    with private_folder() as home:
        environment = os.environ | {"BRANCHYARD_HOME": str(home)}
        with serving():
            cluster.close_port(cluster.host_ip, (home / "services/closed-port").read_text())
        with serving():
            command = [
                BRANCHYARD,
                "run",
                "Where?",
                "--seat",
                "shell",
                "--try",
                "a=hostname",
                "--try",
                "b=id -u",
                "--json",
            ]
            group = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    hostname, user = (each["output_preview"] for each in group["alternatives"])
    assert (hostname.startswith("sandbox-"), user) == (True, "65534\n")
    assert len(cluster.get("networkpolicies", chosen["namespace"])) == 1
