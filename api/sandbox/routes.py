"""The routes that a sandbox's runner calls, on a listener of their own. See `branchyard.runner.protocol`."""

import time
from uuid import UUID

from fastapi import APIRouter, Request, Response

from api.context import context_of
from api.http.bodies import answer, decode, read_body
from api.http.caller import bearer_token
from api.http.waiting import waiting
from api.sandbox.assignments import assignment_for
from api.sandbox.identity import check_identity
from api.sandbox.outlooks import outlook_for
from api.sandbox.reports import ReceivedClaim, ReceivedLogChunk, ReceivedReport
from branchyard.contract.values.fields import AnyInput, parse
from branchyard.errors import Invalid, Unauthenticated
from branchyard.runner.protocol import CLAIM_WAIT_SECONDS, ID_HEADER, NONCE_HEADER
from branchyard.store.checks import runs, traits
from branchyard.store.db.session import Session
from branchyard.store.sandboxes import claims, sandboxes
from branchyard.store.sandboxes.claims import Binding, Runner
from branchyard.store.snapshots import blobs
from branchyard.store.tasks import endings, logs

router = APIRouter(prefix="/sandbox")

# A full report, with every character escaped, is just under this.
REPORT_BYTES = 3 * 1024 * 1024


def runner_of(request: Request) -> Runner:
    try:
        return Runner(UUID(request.headers[ID_HEADER]), request.headers[NONCE_HEADER])
    except (KeyError, ValueError):
        raise Unauthenticated(f"only a sandbox's runner may call this; it sends {ID_HEADER} and its nonce") from None


async def working_sandbox(request: Request, runner: Runner) -> claims.Working:
    async with context_of(request).database.session() as session:
        return await claims.working(session, runner)


async def read_message(request: Request, runner: Runner, model: type[AnyInput]) -> AnyInput:
    return parse(model, decode(await read_body(request, lambda: working_sandbox(request, runner), REPORT_BYTES)))


@router.post("/claim")
async def claim(request: Request) -> Response:
    runner, context = runner_of(request), context_of(request)
    asked = await read_message(request, runner, ReceivedClaim)
    wants_outlook = asked.outlook
    with waiting(request, runner, runner.sandbox_id, CLAIM_WAIT_SECONDS) as poll:
        while not await _register(request, runner):
            if not await poll.more():
                return Response(status_code=204)
        while True:
            async with context.database.transaction() as tx:
                if binding := await claims.lock_binding(tx, runner, shared=True):
                    await claims.claim(tx, binding)
                    assignment = await assignment_for(tx, context, binding)
                    break
            if wants_outlook and (outlook := await outlook_for(context, runner)):
                return answer({"outlook": outlook})
            wants_outlook = False
            if not await poll.more(CLAIM_WAIT_SECONDS):
                return Response(status_code=204)
    began = time.monotonic()
    if assignment["snapshot"] and (git_state := assignment["origin"].get("git")):
        assignment["history"] = await context.histories.for_assignment(binding.seat.id, git_state)
    if assignment["snapshot"] and context.settings.runtime == "bubblewrap":
        assignment["overlay"] = await context.overlays.mount(binding, assignment, helps_renames=asked.helps_renames)
    assignment["seconds_left"] -= time.monotonic() - began
    return answer(assignment)


async def _register(request: Request, runner: Runner) -> bool:
    context = context_of(request)
    async with context.database.session() as session:
        sandbox = await sandboxes.read_sandbox(session, runner.sandbox_id)
    if sandbox is None or sandbox.retired_at or (sandbox.nonce_sha256 and not runner.runs(sandbox)):
        raise Unauthenticated(claims.RETIRED)
    if sandbox.nonce_sha256 is None:
        if not await check_identity(context, sandbox, bearer_token(request)):
            return False
        async with context.database.session() as session:
            await claims.register(session, runner)
    return True


@router.post("/log")
async def append_log(request: Request) -> Response:
    runner = runner_of(request)
    chunk = await read_message(request, runner, ReceivedLogChunk)
    async with context_of(request).database.session() as session:
        sandbox = await claims.working(session, runner)
        if sandbox.role == "work" and sandbox.task_run_id:
            await logs.append(session, sandbox.task_run_id, sandbox.log_bytes, chunk.offset, chunk.text)
        elif run := await runs.current(session, sandbox.task_run_id):
            await logs.append_to_run(session, run, chunk.offset, chunk.text)
    return Response(status_code=204)


@router.post("/stop")
async def wait_for_stop(request: Request) -> Response:
    runner = runner_of(request)
    with waiting(request, runner, runner.sandbox_id, CLAIM_WAIT_SECONDS) as poll:
        while not (await working_sandbox(request, runner)).told_to_stop:
            if not await poll.more(CLAIM_WAIT_SECONDS):
                return Response(status_code=204)
    return answer({"stop": True})


async def still_open(tx: Session, runner: Runner, role: str) -> Binding | None:
    """None if this report, or another ending, has been recorded already."""
    binding = await claims.lock_binding(tx, runner)
    if binding is None or binding.sandbox.role != role or not binding.sandbox.claimed_at:
        raise Invalid(f"this sandbox has claimed no {role}")
    return None if binding.sandbox.retired_at else binding


@router.post("/finish")
async def finish(request: Request) -> Response:
    runner = runner_of(request)
    report = await read_message(request, runner, ReceivedReport)
    database = context_of(request).database
    async with database.session() as session:
        seat_id, asked = await claims.request_of(session, runner)
    report.check_artifacts(asked.artifact_paths)
    ending = report.ending(
        *await traits.of_result(database, seat_id, asked, report.changes, report.artifacts, report.output)
    )
    async with database.transaction() as tx:
        if binding := await still_open(tx, runner, "work"):
            task = binding.task
            if report.changes:
                await blobs.use(tx, task.seat_id, "patch", report.changes.patch_sha256)
            if report.log:
                await logs.append(tx, task.id, task.log_bytes, report.log.offset, report.log.text)
            await endings.end(tx, binding.seat, task, ending)
    return Response(status_code=204)
