"""The claim protocol, as a sandbox's runner sees it."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from branchyard.contract.arguments import StoredRequest
from branchyard.errors import Unauthenticated
from branchyard.store.db.locks import LockedSeat, lock_seat_of_sandbox
from branchyard.store.db.notifications import SPARES_CHANGED
from branchyard.store.db.session import Session
from branchyard.store.db.tables.blobs import Blob
from branchyard.store.db.tables.tasks import Sandbox, TaskRun
from branchyard.store.sandboxes import sandboxes, spares
from branchyard.store.seats.keys import fingerprint

RETIRED = "this sandbox is unknown or retired, or the nonce is not its runner's"
RECENT_TASKS = 8


@dataclass(frozen=True)
class Runner:
    """Who a call on the sandbox listener says it is."""

    sandbox_id: UUID
    nonce: str

    def runs(self, sandbox: Sandbox) -> bool:
        return sandbox.nonce_sha256 == fingerprint(self.nonce)


@dataclass(frozen=True)
class Binding:
    """A sandbox and its task, read under the seat's lock."""

    seat: LockedSeat
    sandbox: Sandbox
    task: TaskRun

    @property
    def deadline(self) -> datetime:
        return sandboxes.deadline_of(self.sandbox, self.task)


async def register(session: Session, runner: Runner) -> None:
    """Bind the nonce of a runner that has proved its identity. The first nonce stays for good."""
    await session.run(
        "UPDATE sandboxes SET nonce_sha256 = $2 WHERE id = $1 AND nonce_sha256 IS NULL",
        *(runner.sandbox_id, fingerprint(runner.nonce)),
    )


class _WithTask(Sandbox):
    task: TaskRun | None


async def lock_binding(tx: Session, runner: Runner, *, shared: bool = False) -> Binding | None:
    """None while the sandbox is a spare."""
    seat = await lock_seat_of_sandbox(tx, runner.sandbox_id, shared=shared)
    sandbox = await tx.first(
        _WithTask,
        """
        SELECT sandboxes.*, (SELECT to_json(task_runs) FROM task_runs WHERE id = task_run_id) AS task
        FROM sandboxes WHERE id = $1
        """,
        runner.sandbox_id,
    )
    if seat is None or sandbox is None or not runner.runs(sandbox):
        raise Unauthenticated(RETIRED)
    if sandbox.task:
        return Binding(seat, sandbox, sandbox.task)
    if sandbox.retired_at:
        raise Unauthenticated(RETIRED)
    return None


async def request_of(session: Session, runner: Runner) -> tuple[UUID, StoredRequest]:
    """The seat and the request of the runner's task. Takes no lock, since neither ever changes."""
    for row in await session.rows(
        """
        SELECT starts.seat_id, request - 'alternatives' AS request FROM sandboxes
        JOIN task_runs ON task_runs.id = task_run_id JOIN starts ON starts.id = start_id
        WHERE sandboxes.id = $1 AND nonce_sha256 = $2
        """,
        *(runner.sandbox_id, fingerprint(runner.nonce)),
    ):
        return row["seat_id"], StoredRequest.model_validate(row["request"])
    raise Unauthenticated(RETIRED)


async def likely_snapshot(session: Session, runner: Runner) -> Blob | None:
    """For a sandbox that has claimed nothing yet, the last snapshot that one of its seat's recent tasks had."""
    return await session.first(
        Blob,
        """
        SELECT blobs.* FROM sandboxes,
            LATERAL (SELECT start_id, created_at FROM task_runs WHERE seat_id = sandboxes.seat_id
                     ORDER BY created_at DESC LIMIT $3) recent
            JOIN starts ON starts.id = start_id
            JOIN blobs ON blobs.seat_id = starts.seat_id AND kind = 'snapshot' AND sha256 = request ->> 'snapshot'
        WHERE sandboxes.id = $1 AND nonce_sha256 = $2 AND claimed_at IS NULL AND retired_at IS NULL
        ORDER BY recent.created_at DESC LIMIT 1
        """,
        *(runner.sandbox_id, fingerprint(runner.nonce), RECENT_TASKS),
    )


async def claim(tx: Session, binding: Binding) -> None:
    """Once this commits, the task never moves to another sandbox. Its runner may ask again."""
    if binding.sandbox.retired_at or binding.deadline <= binding.seat.now:
        raise Unauthenticated(RETIRED)
    await tx.run(
        """
        WITH sandbox AS (UPDATE sandboxes SET claimed_at = coalesce(claimed_at, $3) WHERE id = $1)
        UPDATE task_runs SET waiting_for = NULL,
            state = CASE state WHEN 'pending' THEN 'running' ELSE state END,
            started_at = CASE state WHEN 'pending' THEN $3 ELSE started_at END
        WHERE id = $2
        """,
        *(binding.sandbox.id, binding.task.id, binding.seat.now),
    )
    if spares.refill_waits(binding.seat.settings):
        # Refilling waits for pending tasks, so notify again now that this one is claimed.
        tx.announce(SPARES_CHANGED)


class Working(Sandbox):
    log_bytes: int
    told_to_stop: bool


async def working(session: Session, runner: Runner) -> Working:
    """The sandbox, if it has claimed a task and may still work on it. Takes no lock."""
    sandbox = await session.first(
        Working,
        """
        SELECT sandboxes.*, log_bytes, reason IS NOT NULL AS told_to_stop
        FROM sandboxes JOIN task_runs ON task_runs.id = task_run_id
        WHERE sandboxes.id = $1 AND claimed_at IS NOT NULL AND retired_at IS NULL
          AND now() < CASE role WHEN 'check' THEN sandboxes.deadline ELSE task_runs.deadline END
        """,
        runner.sandbox_id,
    )
    if sandbox is None or not runner.runs(sandbox):
        raise Unauthenticated(RETIRED)
    return sandbox
