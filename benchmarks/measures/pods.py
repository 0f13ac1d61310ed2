"""Four alternatives as Pods, against four plain Pods of the same image. Needs `deploy/local/with-cluster`."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import uuid4

from kubernetes import client, config

from benchmarks.harness import Row, in_turn, milliseconds, until_calm
from benchmarks.whole_job import BY_HAND, EDITED, by_hand, large_project, run_words
from tests.kubernetes.cluster import IMAGE, named_cluster
from tests.support.person import Person
from tests.support.stack import private_folder, running_stack

# The node goes on tidying up for a moment after a Pod is gone.
SETTLE_SECONDS = 1.5
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


class PlainPods:
    def __init__(self, cluster, script):
        self._cluster, self._namespace = cluster, cluster.new_namespace()
        self._core = client.CoreV1Api(config.new_client_from_config(cluster.kubeconfig))
        self._work = {"name": "work", "image": IMAGE, "command": ["bash", "-c", script], "securityContext": RESTRICTED}

    def start(self):
        spec = {"restartPolicy": "Never", "containers": [self._work]}
        pods = [{"metadata": {"name": f"plain-{uuid4()}"}, "spec": spec} for _ in range(4)]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(self._core.create_namespaced_pod, [self._namespace] * 4, pods))

    def settle(self):
        self._cluster.kubectl("delete", "pods", "--all", namespace=self._namespace)


class Alternatives:
    def __init__(self, stack, script, spares):
        self._stack, self._spares, self._prompt = stack, spares, f"exec bash -c '{script}'"
        self._seat = stack.new_seat(spares=spares)
        stack.wait_for_spares(self._seat, spares)

    def start(self):
        self._group = self._seat.start(*[self._prompt] * 4)

    def settle(self):
        self._seat.wait(self._group, "cleaned")
        self._seat.renew()
        self._seat.new_turn()
        self._stack.wait_for_spares(self._seat, self._spares)


def whole_job(stack, repeats):
    with private_folder() as folder:
        project = large_project(folder)
        for spares in (4, 16):
            seat, ours, theirs = stack.new_seat(spares=spares, leased=False), [], []
            person = Person(folder, BRANCHYARD_URL=stack.url, BRANCHYARD_TOKEN=seat.token)
            for number in range(repeats + 1):
                project.write({EDITED: b"edit %d\n" % number})
                ours.append(milliseconds(partial(person.run, *run_words(project))))
                stack.wait_for_spares(seat, spares)
                until_calm()
                theirs.append(by_hand(project, folder))
            stack.admin("PUT", seat.admin_path, {"harness": "shell", "spares": 0}).raise_for_status()
            yield Row(f"`branchyard run --repo` on Pods, with {spares} spares", ours[1:], "ms", BY_HAND, theirs)


def measure(bench):
    with (
        named_cluster() as cluster,
        socket.socket(type=socket.SOCK_DGRAM) as listener,
        running_stack(bench.services, **cluster.stack_settings()) as stack,
    ):
        # On every side, the work's first instruction is to send the listener a byte.
        listener.bind((cluster.host_ip, 0))
        listener.settimeout(60)
        script = "echo > /dev/udp/{}/{}".format(*listener.getsockname())
        sides = [PlainPods(cluster, script), Alternatives(stack, script, 4), Alternatives(stack, script, 0)]

        def time_once(side):
            time.sleep(SETTLE_SECONDS)
            taken = milliseconds(lambda: (side.start(), [listener.recv(1) for _ in range(4)]))
            side.settle()
            return taken

        plain, warm, cold = in_turn([partial(time_once, side) for side in sides], bench.repeats(15), warm_ups=1)
        yield from whole_job(stack, bench.repeats(3))
    yield Row("Start to four Pods working, with spares", warm, "ms", "Four plain Pods", plain, "10x")
    yield Row("Start to four Pods working, without spares", cold, "ms", "Four plain Pods", plain, "0.77x (within 1.3x)")
