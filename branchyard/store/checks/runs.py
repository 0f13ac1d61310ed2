"""Reads and writes the rows of check runs."""

from collections.abc import Iterable
from uuid import UUID

from psycopg.types.json import Jsonb
from pydantic import TypeAdapter

from branchyard.contract.arguments import StoredRequest
from branchyard.contract.evidence import Cases, GroupEvidence
from branchyard.errors import NotFound
from branchyard.evidence.contest import CheckRun, Contest, Entrant, RunKey
from branchyard.evidence.verdicts import failures_as_text
from branchyard.store.db.session import Session
from branchyard.store.db.tables.blobs import Blob
from branchyard.store.db.tables.seats import Seat
from branchyard.store.db.tables.tasks import TaskRun
from branchyard.store.tasks import tasks

# All but the tests, which can take megabytes.
COLUMNS = """
    start_id, number, task_run_id, kind, position, lender_id, seconds_allowed, losses, log_bytes, ended, exit_code,
    reason, seconds, output, restored, report_promised, tests IS NOT NULL AS has_report
"""
CURRENT = "SELECT {} FROM check_runs WHERE task_run_id = $1 AND NOT ended ORDER BY number LIMIT 1"
NAMED_BASELINE = "CASE jsonb_typeof(request -> 'baseline') WHEN 'string' THEN (request ->> 'baseline')::uuid END"
CASES: TypeAdapter[Cases] = TypeAdapter(Cases)


async def current(session: Session, task_id: UUID | None) -> CheckRun | None:
    """The run that the task's check sandbox is for, or that its next one will be for."""
    return await session.first(CheckRun, CURRENT.format(COLUMNS), task_id)


async def of_start(session: Session, start_id: UUID) -> list[CheckRun]:
    return await session.all(
        CheckRun, f"SELECT {COLUMNS} FROM check_runs WHERE start_id = $1 ORDER BY number", start_id
    )


async def get(session: Session, start_id: UUID, number: int) -> CheckRun:
    query = f"SELECT {COLUMNS} FROM check_runs WHERE start_id = $1 AND number = $2"
    if run := await session.first(CheckRun, query, start_id, number):
        return run
    raise NotFound(f"there is no check run {number}; use the `run` of a verdict")


async def patch_for(session: Session, task_id: UUID | None, *, of_lender: bool) -> Blob | None:
    """The stored patch of the result that the task's current run tries, or of the sibling whose tests it borrows."""
    return await session.first(
        Blob,
        f"""
        SELECT blobs.* FROM task_runs JOIN blobs
            ON blobs.seat_id = task_runs.seat_id AND kind = 'patch' AND sha256 = changes ->> 'patch_sha256'
        WHERE task_runs.id = ({CURRENT.format("lender_id" if of_lender else "task_run_id")})
        """,
        task_id,
    )


async def load_tests(session: Session, runs: Iterable[CheckRun]) -> None:
    for run in runs:
        if run.has_report and run.tests is None:
            query = "SELECT tests::text FROM check_runs WHERE start_id = $1 AND number = $2"
            run.tests = CASES.validate_json(await session.value(query, run.start_id, run.number))


async def store_tests(session: Session, sandbox_id: UUID, run: CheckRun, tests: Cases) -> None:
    """Needs no lock: nothing reads the tests before the run has ended, and a retired sandbox's write is ignored."""
    run.tests = tests
    await session.run(
        """
        UPDATE check_runs SET tests = $3, failures = $4 WHERE start_id = $1 AND number = $2 AND NOT ended
           AND EXISTS (SELECT FROM sandboxes WHERE id = $5 AND retired_at IS NULL)
        """,
        *(run.start_id, run.number, Jsonb(tests), failures_as_text(run, None), sandbox_id),
    )


async def store_failures(tx: Session, run: CheckRun, baseline: CheckRun | None) -> None:
    await tx.run(
        "UPDATE check_runs SET failures = $3 WHERE start_id = $1 AND number = $2",
        *(run.start_id, run.number, failures_as_text(run, baseline)),
    )


async def add(tx: Session, start_id: UUID, task_id: UUID, key: RunKey, seconds: float) -> CheckRun:
    return await tx.one(
        CheckRun,
        f"""
        INSERT INTO check_runs (start_id, number, task_run_id, kind, position, lender_id, seconds_allowed)
        SELECT $1, coalesce(max(number), 0) + 1, $2, $3, $4, $5, $6 FROM check_runs WHERE start_id = $1
        RETURNING {COLUMNS}
        """,
        *(start_id, task_id, key.kind, key.position, key.lender, float(seconds)),
    )


async def start_again(tx: Session, run: CheckRun) -> None:
    """Resets a run whose sandbox was lost, and discards what that sandbox sent."""
    await tx.run(
        """
        WITH log AS (DELETE FROM task_logs WHERE task_run_id = $3 AND check_run = $2)
        UPDATE check_runs SET losses = losses + 1, log_bytes = 0, tests = NULL, failures = ''
        WHERE start_id = $1 AND number = $2
        """,
        *(run.start_id, run.number, run.task_run_id),
    )


async def contest_of(session: Session, seat: Seat, task: TaskRun) -> Contest:
    """One statement, because every ending reads this under the seat's lock."""
    (found,) = await session.rows(
        f"""
        SELECT request, (SELECT evidence FROM branch_groups WHERE id = $1) AS evidence,
               (SELECT json_agg(entrant ORDER BY position) FROM (
                    SELECT task_runs.*, coalesce(traits, '{{}}') AS traits FROM task_runs
                    LEFT JOIN task_results ON task_run_id = id WHERE start_id = $1) entrant) AS entrants,
               (SELECT coalesce(json_agg(run ORDER BY start_id <> $1, number), '[]') FROM (
                    SELECT {COLUMNS} FROM check_runs WHERE start_id IN ($1, {NAMED_BASELINE})) run) AS runs
        FROM starts WHERE id = $1
        """,
        task.start_id,
    )
    request = StoredRequest.model_validate(tasks.own_part(found["request"], task.position))
    runs = {}
    for run in map(CheckRun.model_validate, found["runs"]):
        # The baseline task stored its runs as its own checks and scores. For this start they are the baseline.
        as_baseline = RunKey("baseline" if run.kind == "check" else "baseline_score", None, run.position)
        runs[run.key if run.start_id == task.start_id else as_baseline] = run
    seconds = seat.settings.check_seconds(request.check_timeout_seconds)
    entrants = list(map(Entrant.model_validate, found["entrants"]))
    return Contest(request, seconds, entrants, runs, GroupEvidence.model_validate(found["evidence"] or {}))
