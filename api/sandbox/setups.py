"""The routes by which a setup task uploads the files that it installed, and later tasks' sandboxes get them."""

import json
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import AfterValidator, Field

from api.context import context_of
from api.http.bodies import answer
from api.http.transfers import download, uploaded
from api.sandbox.routes import read_message, runner_of, working_sandbox
from branchyard.contract.values.fields import KIB, Input, parse, text
from branchyard.errors import Invalid
from branchyard.runner.protocol import SETUP_BYTES, SETUP_PLACES
from branchyard.store.db.tables.blobs import Blob
from branchyard.store.sandboxes import claims, sandboxes
from branchyard.store.setups import setups

router = APIRouter(prefix="/sandbox")

PLACES_BYTES = 1024 * KIB


def _inside_workspace(path: str) -> str:
    if not {"", ".", ".."}.isdisjoint(path.split("/")) or path.split("/")[0] == ".git":
        raise ValueError("must be a normalised path in the workspace")
    return path


class ReceivedPlaces(Input):
    places: list[Annotated[str, text(4 * KIB, blank=True), AfterValidator(_inside_workspace)]] = Field(
        max_length=SETUP_PLACES
    )
    # The names that the sandbox's home folder holds already.
    taken: list[str] = []


@router.post("/setup")
async def store_setup(request: Request) -> Response:
    """The body is one line of JSON, which lists the workspace paths that setup wrote, and then the archive."""
    runner, context = runner_of(request), context_of(request)
    sandbox = await working_sandbox(request, runner)
    async with context.database.session() as session:
        seat_id, asked = await claims.request_of(session, runner)
    if not (asked.setup_only and asked.setup_key and sandbox.role == "work" and sandbox.task_run_id):
        raise Invalid("only a task that was started with setup_only may fill the cache")
    with context.open_uploads.hold(sandbox.id):
        async with uploaded(request, PLACES_BYTES + SETUP_BYTES) as body:
            try:
                places = parse(ReceivedPlaces, {"places": json.loads(body.readline(PLACES_BYTES))}).places
            except (ValueError, RecursionError):
                raise Invalid(f"the list of places is over {PLACES_BYTES} bytes, or is not JSON") from None
            await setups.store(context.database, seat_id, sandbox.task_run_id, asked.setup_key, places, body)
    async with context.database.transaction() as tx:
        if locked := await sandboxes.lock_task(tx, sandbox.task_run_id):
            await setups.trim(tx, locked[0])
    return Response(status_code=204)


async def _own_setup(request: Request) -> tuple[claims.Working, Blob]:
    runner = runner_of(request)
    async with context_of(request).database.session() as session:
        sandbox = await claims.working(session, runner)
        seat_id, asked = await claims.request_of(session, runner)
        return sandbox, await setups.get(session, seat_id, asked.setup_task_run_id)


@router.get("/setup")
async def get_setup(request: Request) -> Response:
    _, setup = await _own_setup(request)
    return download(context_of(request).database, setup)


@router.post("/setup/overlay")
async def mount_setup(request: Request) -> Response:
    runner, context = runner_of(request), context_of(request)
    free = await read_message(request, runner, ReceivedPlaces)
    if context.settings.runtime == "bubblewrap":
        sandbox, blob = await _own_setup(request)
        places = sorted(set(free.places).intersection(blob.details["places"]))
        if (mounted := await context.overlays.mount_setup(sandbox, blob, places, free.taken)) is not None:
            return answer({"mounted": mounted})
    return Response(status_code=204)
