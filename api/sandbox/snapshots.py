"""The routes by which a runner gets its task's snapshot and uploads its changes.

The rows decide which snapshot that is, so a sandbox cannot ask for any other.
"""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api.context import context_of
from api.http.bodies import answer
from api.http.transfers import download_pack, uploaded
from api.sandbox.routes import runner_of
from branchyard.contract.arguments import StoredRequest
from branchyard.errors import Invalid, Unavailable
from branchyard.runner.protocol import PATCH_BYTES
from branchyard.store.sandboxes import claims, sandboxes
from branchyard.store.sandboxes.claims import Working
from branchyard.store.snapshots import blobs, diffs, snapshots
from branchyard.store.tasks import saves

router = APIRouter(prefix="/sandbox")


async def _own_task(request: Request) -> tuple[Working, StoredRequest]:
    async with context_of(request).database.session() as session:
        sandbox = await claims.working(session, runner := runner_of(request))
        _, asked = await claims.request_of(session, runner)
    if not asked.snapshot:
        raise Invalid("this sandbox's task has no snapshot")
    return sandbox, asked


@router.get("/snapshot/{expected}")
async def get_likely_snapshot(request: Request, expected: str) -> Response:
    database = context_of(request).database
    async with database.session() as session:
        likely = await claims.likely_snapshot(session, runner_of(request))
    if not likely or likely.sha256 != expected:
        raise Invalid("this sandbox is not, or is no longer, to expect that snapshot")
    return download_pack(await snapshots.open_pack(database, likely.seat_id, likely.sha256))


@router.get("/snapshot")
async def get_snapshot(request: Request) -> Response:
    sandbox, asked = await _own_task(request)
    return await _download(request, sandbox, asked.snapshot)


@router.get("/git-state")
async def get_git_state(request: Request) -> Response:
    sandbox, asked = await _own_task(request)
    return await _download(request, sandbox, asked.origin.git if asked.origin else None)


async def _download(request: Request, sandbox: Working, snapshot: str | None) -> Response:
    return download_pack(await snapshots.open_pack(context_of(request).database, sandbox.seat_id, str(snapshot)))


@router.post("/patch")
async def store_patch(request: Request, save: Annotated[int, Query(ge=0, le=saves.LAST)] = saves.LAST) -> Response:
    sandbox, asked = await _own_task(request)
    if sandbox.role != "work" or not (task_id := sandbox.task_run_id):
        raise Invalid("a check hands in no changes")
    context = context_of(request)
    with context.open_uploads.hold(task_id):
        async with uploaded(request, PATCH_BYTES) as patch:
            changes = await diffs.store_changes(context.database, sandbox.seat_id, patch, asked.protect_from_top)
    async with context.database.transaction() as tx:
        if locked := await sandboxes.lock_task(tx, task_id):
            if not await blobs.find(tx, sandbox.seat_id, "patch", changes.patch_sha256):
                raise Unavailable("a sibling's equal save was superseded and deleted just now; send the patch again")
            await saves.record(tx, locked[1], save, changes)
    return answer(changes)
