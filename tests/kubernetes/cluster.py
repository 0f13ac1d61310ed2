"""The disposable cluster that BRANCHYARD_TEST_CLUSTER names, for tests and benchmarks. Never any other."""

import json
import os
import secrets
import shlex
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.stack import eventually

PROJECT = Path(__file__).parents[2]
IMAGE = "localhost/branchyard-sandbox:dev"
PLAIN_IMAGE = "localhost/plain-python:dev"
NODE = "local-node"
# The cluster has no network plugin to enforce a policy, so this stands in for one. It comes before
# kube-proxy's translation, and so closes a Service's port as well as the host's.
FIREWALL = """
table ip branchyard
delete table ip branchyard
table ip branchyard {
  set closed { type ipv4_addr . inet_service; }
  chain sandboxes { type filter hook prerouting priority -150; ip daddr . tcp dport @closed drop; }
}
"""


def run(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


class Cluster:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.variables = dict(word.split("=", 1) for word in shlex.split(self._script("env"))[1:])
        self.kubeconfig = self.variables["KUBECONFIG"]
        self.host_ip = self.variables["LOCAL_CLUSTER_HOST_IP"]
        self.namespaces = []

    def _script(self, verb, *arguments, stdin=None):
        return run(PROJECT / "deploy/local/local-cluster", verb, self.folder, *arguments, stdin=stdin)

    def on_node(self, *command, stdin=None):
        return self._script("exec", *command, stdin=stdin)

    def kubectl(self, *arguments, namespace="default", stdin=None):
        where = ["--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache", "--namespace", namespace]
        return run("kubectl", *where, *arguments, stdin=stdin)

    def get(self, kinds, namespace, *arguments):
        return json.loads(self.kubectl("get", kinds, "-o", "json", *arguments, namespace=namespace))["items"]

    def apply(self, manifest, namespace="default"):
        self.kubectl("apply", "-f", "-", namespace=namespace, stdin=json.dumps(manifest))

    def new_namespace(self):
        """One that admits only Pods of the `restricted` level."""
        name = f"test-{secrets.token_hex(4)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self.namespaces.append(name)
        return name

    def close_port(self, address, port):
        self.on_node("nft", f"add element ip branchyard closed {{ {address} . {port} }}")

    def open_port(self, address, port):
        self.on_node("nft", f"delete element ip branchyard closed {{ {address} . {port} }}")

    @contextmanager
    def node_out_of_touch(self):
        """Its Pods go on running, but nobody starts, ends or reports them."""
        kubelet = (self.folder / "pids/kubelet").read_text().strip()
        self.on_node("sh", "-c", f"kill -STOP {kubelet}")
        try:
            yield
        finally:
            self.on_node("sh", "-c", f"kill -CONT {kubelet}")

    def command_lines(self):
        """Of every process on the node."""
        return self.on_node("sh", "-c", r"cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' '")

    def pod_of(self, stack, task_id):
        """The name of a task's Pod, once it exists."""
        query = "SELECT id FROM sandboxes WHERE task_run_id = %s AND runtime_id IS NOT NULL"
        return f"sandbox-{eventually(lambda: stack.sql(query, task_id))[0]['id']}"

    def stack_settings(self):
        """The settings of a stack whose sandboxes are Pods in a new namespace, behind a closed port."""
        with socket.create_server((self.host_ip, 0)) as one, socket.create_server((self.host_ip, 0)) as other:
            sandbox_port, closed_port = one.getsockname()[1], other.getsockname()[1]
        self.close_port(self.host_ip, closed_port)
        return {
            "runtime": "kubernetes",
            "namespace": self.new_namespace(),
            "image": IMAGE,
            "sandbox_listen": f"{self.host_ip}:{sandbox_port}",
            "closed_port": closed_port,
            # The node has two cores, and tests keep many idle sandboxes.
            "pod_request_share": 0.02,
            "before_stop": self.empty,
        }

    def pods(self, stack):
        """A stack's Pods, by the id of their sandbox."""
        pods = self.get("pods", stack.settings["namespace"], "-l", "branchyard/installation")
        return {pod["metadata"]["name"].removeprefix("sandbox-"): pod for pod in pods}

    def assert_only_spares_are_left(self, stack):
        def strays():
            spares = stack.sql("SELECT id::text FROM sandboxes WHERE role = 'spare' AND retired_at IS NULL")
            return self.pods(stack).keys() - {spare["id"] for spare in spares}

        eventually(lambda: not strays(), every=0.3)
        others = self.get(
            "configmaps,secrets,networkpolicies", stack.settings["namespace"], "-l", "branchyard/installation"
        )
        assert sorted(each["kind"] for each in others) == ["ConfigMap", "NetworkPolicy"]

    def empty(self, stack):
        """The end of a stack: with its organisations gone, its own worker must remove every Pod."""
        parts = [stack.api, *stack.workers[:1]]
        if len(parts) == 2 and all(part.process.poll() is None for part in parts):
            for organization in stack.sql("SELECT name FROM organizations"):
                stack.admin("DELETE", f"/{organization['name']}").raise_for_status()
            self.assert_only_spares_are_left(stack)
        self.kubectl("delete", "namespace", stack.settings["namespace"], "--wait=false")


@contextmanager
def named_cluster():
    folder = os.environ.get("BRANCHYARD_TEST_CLUSTER")
    assert folder, "No cluster is named. Run `make test-kubernetes`, which starts one."
    cluster = Cluster(folder)
    # The API and the workers inherit it, in place of any that the user has set.
    os.environ["KUBECONFIG"] = cluster.kubeconfig
    cluster.on_node("nft", "-f", "-", stdin=FIREWALL)
    try:
        yield cluster
    finally:
        if cluster.namespaces:
            cluster.kubectl("delete", "namespace", *cluster.namespaces, "--ignore-not-found", "--wait=false")
