"""What goes wrong. Each fault touches only processes and objects of its own stack, and mends itself."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from temporalio.service import RPCError

from tests.support.operator import Operator
from tests.support.stack import eventually


@contextmanager
def paused(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def comes_up(part):
    """A process that starts while Postgres is down exits and says so. Whatever supervises it tries again."""
    earlier = len(part.log.read_text())
    part.launch()

    def said():
        return part.log.read_text()[earlier:]

    eventually(lambda: part.process.poll() is not None or "listening on" in said() or "working on" in said(), 120)
    assert part.process.poll() is None or "Postgres" in said(), said()
    return part.process.poll() is None


class Faults:
    def __init__(self, stack, cluster, dice):
        self.stack, self.cluster, self.dice = stack, cluster, dice
        self.postgres, self.temporal = stack.services.postgres, stack.services.temporal
        # Two of these run at once, so that faults overlap, and never on the same process.
        self.lanes = [
            [
                self.kill_api,
                self.restart_api,
                self.pause_api,
                self.kill_postgres,
                self.pause_postgres,
                self.kill_sandbox,
            ],
            [
                *(self.kill_worker, self.restart_worker, self.pause_worker, self.kill_sandbox, self.pause_sandbox),
                *(self.kill_temporal, self.pause_temporal, self.wipe_temporal, self.terminate_workflows),
            ],
        ]

    def a_while(self):
        time.sleep(self.dice.choice([0, 0.2, 0.5, 1, 1, 2, 7]))

    def _bounce(self, parts, how):
        part = self.dice.choice(parts)
        part.stop(how)
        self.a_while()
        eventually(lambda: comes_up(part), seconds=180)

    def _pause(self, *pids):
        with paused(pids):
            self.a_while()

    def kill_api(self):
        self._bounce(self.stack.apis, signal.SIGKILL)

    def restart_api(self):
        self._bounce(self.stack.apis, signal.SIGTERM)

    def pause_api(self):
        self._pause(self.dice.choice(self.stack.apis).pid)

    def kill_worker(self):
        self._bounce(self.stack.workers, signal.SIGKILL)

    def restart_worker(self):
        self._bounce(self.stack.workers, signal.SIGTERM)

    def pause_worker(self):
        self._pause(self.dice.choice(self.stack.workers).pid)

    def kill_postgres(self):
        os.kill(self.postgres.pid, signal.SIGKILL)
        self.a_while()
        self.postgres.start()

    def pause_postgres(self):
        pid = self.postgres.pid
        self._pause(pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def kill_temporal(self):
        os.kill(self.temporal.pid, signal.SIGKILL)
        self.a_while()
        self.temporal.start()

    def pause_temporal(self):
        self._pause(self.temporal.pid)

    def wipe_temporal(self):
        os.kill(self.temporal.pid, signal.SIGKILL)
        self.temporal.stop()
        for path in self.temporal.folder.glob("temporal.db*"):
            path.unlink()
        self.temporal.start()

    def terminate_workflows(self):
        operator = Operator(self.stack.services)
        with suppress(RPCError):
            running = operator.find("ExecutionStatus = 'Running'")
            for execution in self.dice.sample(running, min(3, len(running))):
                operator.on(execution.id, "terminate")

    def _some_sandboxes(self):
        """Those at work first."""
        with suppress(psycopg.OperationalError):
            return self.stack.sql(
                "SELECT id, runtime_id FROM sandboxes WHERE runtime_id IS NOT NULL AND retired_at IS NULL"
                " ORDER BY claimed_at IS NULL, id LIMIT %s",
                self.dice.randint(1, 8),
            )
        return []

    def _jail_pids(self):
        pids = []
        for row in self._some_sandboxes():
            with suppress(OSError):
                if str(row["id"]).encode() in Path(f"/proc/{row['runtime_id']}/cmdline").read_bytes():
                    pids.append(int(row["runtime_id"]))
        return pids

    def kill_sandbox(self):
        if not self.cluster:
            for pid in self._jail_pids():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        elif names := [f"sandbox-{row['id']}" for row in self._some_sandboxes()]:
            options = ["--ignore-not-found", "--wait=false"]
            self.cluster.kubectl("delete", "pod", *names, *options, namespace=self.stack.settings["namespace"])

    def pause_sandbox(self):
        """A Pod's processes are not ours to signal, so there it is deleted instead."""
        if self.cluster:
            self.kill_sandbox()
        else:
            self._pause(*self._jail_pids())
