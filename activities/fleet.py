"""Creates and removes sandboxes in the runtime, and records the outcomes and any problems in their rows."""

import logging
import math
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from activities.metrics import PROBLEMS, RUNTIME_SECONDS
from activities.runtime import CannotCreate, Runtime, SandboxProblem, SandboxSpec
from branchyard.contract.values.excerpts import head
from branchyard.store.db.database import Database
from branchyard.store.db.locks import lock_seat_of_sandbox
from branchyard.store.db.tables.tasks import Sandbox
from branchyard.store.sandboxes import sandboxes, spares
from branchyard.store.seats import seats
from branchyard.store.seats.keys import signed_key

log = logging.getLogger(__name__)

MESSAGE_BYTES = 1024
# A check runs a plain command, so its sandbox loads no harness.
FOR_A_CHECK = {"harness": "shell", "command": None, "model": None}


@dataclass(frozen=True)
class Fleet:
    database: Database
    runtime: Runtime

    async def create(self, sandbox: Sandbox) -> bool:
        """Whether the sandbox now exists."""
        async with self.database.session() as session:
            settings = (await seats.get_seat(session, sandbox.seat_id)).settings
            if settings.agents and (task := await sandboxes.read_task(session, sandbox.task_run_id)):
                settings = settings.as_agent(task.agent)
        if sandbox.role == "check" or sandbox.for_checks:
            settings = settings.model_copy(update=FOR_A_CHECK)
        spec = SandboxSpec(
            id=sandbox.id,
            settings=settings,
            lifetime_seconds=max(1, math.ceil((sandbox.deadline - datetime.now(UTC)).total_seconds())),
            identity=signed_key(self.database.installation, "jail", sandbox.id),
        )
        try:
            with RUNTIME_SECONDS.labels("create").time():
                runtime_id = await self.runtime.create(spec)
        except CannotCreate as error:
            await self.record(sandbox.id, error.problem)
            return False
        async with self.database.transaction() as tx:
            await sandboxes.record_created(tx, sandbox, runtime_id)
        return True

    async def remove(self, sandbox_id: UUID) -> None:
        with RUNTIME_SECONDS.labels("remove").time():
            await self.runtime.remove(sandbox_id)
        async with self.database.session() as session:
            await sandboxes.record_gone(session, sandbox_id)

    async def record(self, sandbox_id: UUID, problem: SandboxProblem | None) -> None:
        async with self.database.transaction() as tx:
            seat = await lock_seat_of_sandbox(tx, sandbox_id)
            sandbox = await sandboxes.read_sandbox(tx, sandbox_id)
            if seat is None or sandbox is None or sandbox.retired_at:
                return
            if problem is None:
                await sandboxes.record_waiting(tx, sandbox, None)
                return
            message = head(problem.message.replace("\0", ""), MESSAGE_BYTES)
            if sandbox.role == "spare":
                ran = problem.kind == "lost" and sandbox.nonce_sha256 is not None
                await spares.give_up(tx, seat, sandbox, pause=not ran)
            elif problem.kind in ("no_room", "delayed"):
                await sandboxes.record_waiting(tx, sandbox, message, lacks_room=problem.kind == "no_room")
                return
            else:
                await sandboxes.record_loss(
                    tx, seat, sandbox, problem.reason, message, replaceable=problem.kind == "lost"
                )
        PROBLEMS.labels(problem.reason).inc()
        log.warning(
            "sandbox %s: %s",
            *(problem.kind, message),
            extra={"sandbox_id": sandbox_id, "task_run_id": sandbox.task_run_id, "reason": problem.reason},
        )
