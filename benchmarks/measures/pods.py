"""Four alternatives as Pods, against four plain Pods of the same image. Needs `deploy/local/with-cluster`."""

import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from kubernetes import client, config

from benchmarks.harness import Row, sample
from tests.kubernetes.cluster import IMAGE, named_cluster
from tests.support.stack import eventually, running_stack

# The node goes on tidying up for a moment after a Pod is gone.
SETTLE_SECONDS = 1.5


class FirstInstructions:
    """Hears from each piece of work as it begins, in the same way for both sides."""

    def __init__(self, listener):
        self._listener = listener
        host, port = listener.getsockname()
        self.script = f"echo > /dev/udp/{host}/{port}"

    def await_four(self):
        for _ in range(4):
            self._listener.recv(1)


def measure(bench):
    if not os.environ.get("BRANCHYARD_TEST_CLUSTER"):
        print("pods: no cluster; run `deploy/local/with-cluster make bench`", file=sys.stderr)
        return
    with named_cluster() as cluster, socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((cluster.host_ip, 0))
        listener.settimeout(60)
        heard, repeats = FirstInstructions(listener), bench.repeats(15)
        plain = plain_pods(cluster, heard, repeats)
        with running_stack(bench.services, **cluster.stack_settings()) as stack:
            for spares, how, goal in ((4, "with spares", "10x"), (0, "without spares", "within 1.3x (0.77x)")):
                ours = alternatives(stack, spares, heard, repeats)
                yield Row(f"Start to four Pods working, {how}", ours, "ms", "Four plain Pods", plain, goal)


def alternatives(stack, spares, heard, repeats):
    seat, groups = stack.new_seat(spares=spares), []

    def settle():
        if groups:
            seat.wait(groups.pop(), "cleaned")
        seat.renew()
        seat.new_turn()
        stack.wait_for_spares(seat, spares)
        time.sleep(SETTLE_SECONDS)

    def start():
        groups.append(seat.start(*[f"exec bash -c '{heard.script}'"] * 4))
        heard.await_four()

    samples = sample(start, repeats, before=settle)
    stack.admin("DELETE", f"/{seat.organization}").raise_for_status()
    return samples


def plain_pods(cluster, heard, repeats):
    core, namespace = client.CoreV1Api(config.new_client_from_config(cluster.kubeconfig)), cluster.new_namespace()
    eventually(lambda: cluster.get("serviceaccounts", namespace))
    restricted = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    work = {"name": "work", "image": IMAGE, "command": ["bash", "-c", heard.script], "securityContext": restricted}

    def create(_):
        pod = {"metadata": {"name": f"plain-{uuid4()}"}, "spec": {"restartPolicy": "Never", "containers": [work]}}
        core.create_namespaced_pod(namespace, pod)

    def settle():
        cluster.kubectl("delete", "pods", "--all", namespace=namespace)
        time.sleep(SETTLE_SECONDS)

    def start():
        list(threads.map(create, range(4)))
        heard.await_four()

    with ThreadPoolExecutor(4) as threads:
        samples = sample(start, repeats, before=settle)
    settle()
    return samples
