"""Accepts a start whole, or not at all. Work on spares begins when this transaction commits."""

from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4, uuid5

from psycopg.types.json import Jsonb

from branchyard.contract.arguments import StartArguments, StartGroup, StartTask
from branchyard.contract.office.seats import SeatSettings
from branchyard.contract.office.site import site_of
from branchyard.contract.values.digests import digest, snapshot_digest
from branchyard.contract.values.excerpts import head
from branchyard.errors import Conflict, Fenced, Invalid
from branchyard.store.checks import baselines
from branchyard.store.db.locks import LockedSeat
from branchyard.store.db.notifications import WORKFLOW_NEEDED
from branchyard.store.db.session import Session
from branchyard.store.db.tables.tasks import TaskRun
from branchyard.store.network import permissions
from branchyard.store.review import search
from branchyard.store.sandboxes import binding
from branchyard.store.setups import setups
from branchyard.store.snapshots import snapshots
from branchyard.store.tasks import agents, endings

TASKS_PER_EXECUTION = 16
HANDOFF_PREVIEW_BYTES = 256
# Any other field is stored only when it is used, so that adding one leaves a plain request's digest as it was.
PLAIN_FIELDS = ("request_id", "handoff", "alternatives", "prompt", "input_files", "artifact_paths", "timeout_seconds")
TIMEOUT_FIELDS = ("timeout_seconds", "check_timeout_seconds")


async def admit(tx: Session, seat: LockedSeat, execution_id: UUID | None, request: StartGroup | StartTask) -> UUID:
    """The id of the group or task, whether this call made it or an earlier one did."""
    start_id = uuid5(seat.id, str(request.request_id))
    payload = _payload(request)
    payload_sha256 = digest(payload)
    # A start takes over the slot of the baseline that it names. That task must have ended, which is checked below.
    baseline_id = request.baseline if isinstance(request.baseline, UUID) else None
    (found,) = await tx.rows(
        """
        SELECT (SELECT request_sha256 FROM starts WHERE id = $1) AS earlier,
               (SELECT task_count FROM executions
                WHERE id = $2 AND seat_id = $3 AND generation = $4 AND finished_at IS NULL) AS created,
               (SELECT count(*) FROM task_runs
                WHERE seat_id = $3 AND cleaned_at IS NULL AND id IS DISTINCT FROM $5) AS busy
        """,
        *(start_id, execution_id, seat.id, seat.generation, baseline_id),
    )
    if found["earlier"] == payload_sha256:
        await endings.end_overdue_of(tx, seat)
        return start_id
    _check_timeouts(seat.settings, request)
    agents.check_names(seat.settings, request)
    if found["earlier"]:
        raise Conflict(
            f"request_id {request.request_id} was used with other arguments; repeat those, or use a new UUID",
            reason="payload_changed",
        )
    if found["created"] is None:
        raise Fenced(
            "X-Steadmesh-Execution must name an open execution of this seat and generation;"
            " open one with POST /v1/executions",
            reason="execution_closed",
        )
    checks_only = isinstance(request, StartTask) and request.checks_only
    permissions.check_request(seat.settings.network, request)
    if request.network or request.setup:
        site_of(seat.settings)
    if not (checks_only or (isinstance(request, StartTask) and request.setup_only)):
        agents.check_models(seat.settings, request)
    if original := await baselines.original_of(tx, seat.id, request):
        payload["origin"] = payload.get("origin", {}) | {"original": original}
    if isinstance(request, StartGroup) and len(request.alternatives) == 1:
        await _check_follow_up(tx, seat, request)
    await snapshots.use(tx, seat.id, request)
    payload |= await setups.resolve(tx, seat, request, original)
    await baselines.check_baseline(tx, seat.id, request)
    names = [each.name for each in request.alternatives] if isinstance(request, StartGroup) else [None]
    _check_room(seat.settings, len(names), busy=found["busy"], created=found["created"])

    task_ids = [uuid4() for _ in names] if isinstance(request, StartGroup) else [start_id]
    makers = agents.makers(seat.settings, request)
    deadline = seat.now + timedelta(seconds=min(request.timeout_seconds, seat.settings.max_timeout_seconds))
    await tx.run(
        """
        WITH start AS (INSERT INTO starts (id, seat_id, request, request_sha256) VALUES ($1, $2, $3, $4)),
             turn AS (UPDATE executions SET task_count = task_count + cardinality($5::uuid[]) WHERE id = $7),
             seat AS (UPDATE seats SET active_at = $9 WHERE id = $2)
        INSERT INTO task_runs (id, seat_id, start_id, position, name, parent_execution_id, parent_generation,
                               created_at, deadline, checks_pending, comparing, agent, harness, model)
        SELECT id, $2, $1, number - 1, name, $7, $8, $9, $10, $11, $12, agent, harness, model
        FROM unnest($5::uuid[], $6::text[], $13::text[], $14::text[], $15::text[])
             WITH ORDINALITY AS task (id, name, agent, harness, model, number)
        """,
        *(start_id, seat.id, Jsonb(payload), payload_sha256, task_ids, names, execution_id),
        *(seat.generation, seat.now, deadline, len(request.checks), _may_compare(request)),
        *([each.agent for each in makers], [each.harness for each in makers], [each.model for each in makers]),
    )
    if isinstance(request, StartGroup):
        await tx.run(
            """
            INSERT INTO branch_groups (id, seat_id, request_id, parent_execution_id, snapshot_sha256,
                                       input_file_count, handoff_preview, created_at, max_cost_usd)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
            """,
            *(start_id, seat.id, request.request_id, execution_id, snapshot_digest(request)),
            *(len(request.input_files), head(request.handoff.strip(), HANDOFF_PREVIEW_BYTES), seat.now),
            request.max_cost_usd,
        )
        await search.add(tx, seat, start_id, request)
    if checks_only:
        task = await tx.one(TaskRun, "SELECT * FROM task_runs WHERE id = $1", start_id)
        await endings.end(tx, seat, task, endings.Ending("completed"))
        return start_id
    agent_of = {task_id: maker.agent for task_id, maker in zip(task_ids, makers, strict=True)}
    if await binding.bind_to_work(tx, seat, agent_of, deadline) < len(task_ids):
        tx.announce(WORKFLOW_NEEDED)
    return start_id


async def _check_follow_up(tx: Session, seat: LockedSeat, request: StartGroup) -> None:
    """The earlier round may be in any seat of the organisation, since a person's seat changes with their options."""
    if not await tx.run(
        """
        SELECT FROM task_runs JOIN seats ON seats.id = seat_id
        WHERE task_runs.id = $2 AND finished_at IS NOT NULL
          AND organization = (SELECT organization FROM seats WHERE id = $1)
        """,
        *(seat.id, request.follows),
    ):
        raise Invalid("follows: a group of one must follow a task run that has ended")


def _payload(request: StartArguments) -> dict[str, Any]:
    fields = type(request).model_fields
    unused = {name for name in fields if name not in PLAIN_FIELDS and getattr(request, name) == fields[name].default}
    return request.model_dump(mode="json", exclude=unused)


def _may_compare(request: StartArguments) -> bool:
    """Whether its tasks may need their slots again after their own checks."""
    if isinstance(request, StartGroup) and (
        request.judge or (request.cross_check and request.checks and request.snapshot)
    ):
        return True
    return request.score is not None


def _check_timeouts(settings: SeatSettings, request: StartArguments) -> None:
    for field in request.model_fields_set.intersection(TIMEOUT_FIELDS):
        if getattr(request, field) > settings.max_timeout_seconds:
            raise Invalid(
                f"{field}: {getattr(request, field)} is over this seat's limit of {settings.max_timeout_seconds};"
                " ask for less, or raise the seat's max_timeout_seconds"
            )


def _check_room(settings: SeatSettings, wanted: int, *, busy: int, created: int) -> None:
    # Check the execution's limit first. Waiting never lifts it, so a caller must not be told to wait for slots.
    if created + wanted > TASKS_PER_EXECUTION:
        raise Conflict(
            f"this execution has created {created} of its {TASKS_PER_EXECUTION} tasks and cannot add {wanted};"
            " start them in a new execution",
            reason="execution_limit",
        )
    if busy + wanted > settings.max_workers:
        raise Conflict(
            f"{wanted} slots are needed and {busy} of the seat's {settings.max_workers} (max_workers) are in use;"
            " wait until earlier tasks are cleaned, or cancel some",
            reason="slots_full",
        )
