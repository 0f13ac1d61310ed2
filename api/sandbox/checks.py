"""The routes by which a check run gets the patches to test, and sends its test reports and its verdict."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response

from api.context import context_of
from api.http.transfers import download, uploaded
from api.sandbox.reports import ReceivedCheckReport
from api.sandbox.routes import read_message, runner_of, still_open, working_sandbox
from branchyard.errors import Invalid
from branchyard.evidence.junit import read_reports
from branchyard.runner.protocol import REPORTS_BYTES
from branchyard.store.checks import runs
from branchyard.store.sandboxes import sandboxes
from branchyard.store.snapshots import diffs
from branchyard.store.tasks import endings, logs

router = APIRouter(prefix="/sandbox")

NO_CHECK = "this sandbox has claimed no check"
# Parse only two uploads at once, because a JUnit report can take many times its size in memory.
_parsers = asyncio.Semaphore(2)


@router.get("/patch/{name}")
async def get_patch(request: Request, name: Literal["result", "sibling", "original"]) -> Response:
    """The check run's row decides whose patch this is, so that a sandbox cannot ask for any other task's changes."""
    sandbox, database = await working_sandbox(request, runner_of(request)), context_of(request).database
    if sandbox.role != "check":
        raise Invalid(NO_CHECK)
    async with database.session() as session:
        if name == "original":
            task = await sandboxes.read_task(session, sandbox.task_run_id)
        elif patch := await runs.patch_for(session, sandbox.task_run_id, of_lender=name == "sibling"):
            return download(database, patch)
        else:
            raise Invalid(f"this check run has no {name} patch")
    assert task is not None
    return download(database, await diffs.way_to_original(database, task))


@router.post("/tests")
async def store_tests(request: Request) -> Response:
    sandbox, context = await working_sandbox(request, runner_of(request)), context_of(request)
    async with context.database.session() as session:
        if (run := await runs.current(session, sandbox.task_run_id)) is None:
            raise Invalid(NO_CHECK)
    with context.open_uploads.hold(sandbox.id):
        async with uploaded(request, REPORTS_BYTES) as reports, _parsers:
            tests = await asyncio.to_thread(lambda: read_reports(reports.read()))
    async with context.database.session() as session:
        await runs.store_tests(session, sandbox.id, run, tests)
    return Response(status_code=204)


@router.post("/verdict")
async def verdict(request: Request) -> Response:
    runner = runner_of(request)
    report = await read_message(request, runner, ReceivedCheckReport)
    async with context_of(request).database.transaction() as tx:
        if binding := await still_open(tx, runner, "check"):
            if report.log and (run := await runs.current(tx, binding.task.id)):
                await logs.append_to_run(tx, run, report.log.offset, report.log.text)
            await endings.end_check(tx, binding.seat, binding.task, report.ending())
    return Response(status_code=204)
