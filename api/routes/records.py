"""A seat's groups, task runs and events, in full."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Path, Query, Response

from api.http.bodies import answer
from api.http.caller import SeatCaller
from api.http.openapi import operation
from api.http.waiting import waiting
from api.tools import branches as branch_tools
from api.tools import tasks as task_tools
from branchyard.contract.arguments import GROUP_PREFIX_PATTERN, ById, ListGroups, StartTask, TaskUntil
from branchyard.contract.evidence import CheckRunList, CheckRunView
from branchyard.contract.office.seats import EventPage
from branchyard.contract.views import CancelRequested, GroupDetail, GroupPage, LogPage, TaskDetail, TaskPage
from branchyard.store.checks import runs, transcript
from branchyard.store.tasks import groups, logs, tasks

router = APIRouter(tags=["records"])

Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Seconds = Annotated[float, Query(ge=0, le=60)]
RunNumber = Annotated[int, Path(ge=1, lt=2**31)]


@router.get("/v1/branches", openapi_extra=operation(gives=GroupPage))
async def list_groups(
    caller: SeatCaller,
    limit: Limit = 50,
    cursor: UUID | None = None,
    prefix: Annotated[str | None, Query(pattern=GROUP_PREFIX_PATTERN)] = None,
) -> Response:
    return answer(await branch_tools.list_groups(caller, ListGroups(limit=limit, cursor=cursor, prefix=prefix)))


@router.get("/v1/branches/{id}", openapi_extra=operation(gives=GroupDetail))
async def get_group(caller: SeatCaller, id: UUID) -> Response:
    async with caller.reading() as (session, seat_id):
        return answer(await groups.detail(session, seat_id, id))


@router.post("/v1/task-runs", openapi_extra=operation(StartTask, TaskDetail, "start"))
async def start_task_run(caller: SeatCaller) -> Response:
    started = await task_tools.start(caller, await caller.body(StartTask, fenced=True))
    return await get_task_run(caller, started.id)


@router.get("/v1/task-runs", openapi_extra=operation(gives=TaskPage))
async def list_task_runs(caller: SeatCaller, limit: Limit = 50, cursor: UUID | None = None) -> Response:
    async with caller.reading() as (session, seat_id):
        return answer(await tasks.page(session, seat_id, limit, cursor))


@router.get("/v1/task-runs/{id}", openapi_extra=operation(gives=TaskDetail))
async def get_task_run(caller: SeatCaller, id: UUID, wait: Seconds = 0, until: TaskUntil = "cleaned") -> Response:
    async with caller.reading() as (session, seat_id):
        task = await tasks.detail(session, seat_id, id)
    if not wait or task.has_reached(until):
        return answer(task)
    with waiting(caller.request, caller.token, task.group_id or task.id, wait) as poll:
        while True:
            async with caller.reading() as (session, _):
                task = await tasks.detail(session, seat_id, id)
            if task.has_reached(until) or not await poll.more():
                return answer(task)


@router.get("/v1/task-runs/{id}/log", openapi_extra=operation(gives=LogPage))
async def read_log(caller: SeatCaller, id: UUID, offset: Offset = 0) -> Response:
    async with caller.reading() as (session, seat_id):
        return answer(await logs.read(session, await tasks.get(session, seat_id, id), offset))


@router.get("/v1/task-runs/{id}/checks", openapi_extra=operation(gives=LogPage))
async def read_checks(caller: SeatCaller, id: UUID, offset: Offset = 0) -> Response:
    """All that the task's checks printed, with the failing tests first."""
    async with caller.reading() as (session, seat_id):
        return answer(await transcript.read(session, await tasks.get(session, seat_id, id), offset))


@router.get("/v1/task-runs/{id}/check-runs", openapi_extra=operation(gives=CheckRunList))
async def list_check_runs(caller: SeatCaller, id: UUID) -> Response:
    """The check runs of the task's whole group."""
    async with caller.reading() as (session, seat_id):
        task = await tasks.get(session, seat_id, id)
        return answer(CheckRunList(check_runs=[run.view() for run in await runs.of_start(session, task.start_id)]))


@router.get("/v1/task-runs/{id}/check-runs/{number}", openapi_extra=operation(gives=CheckRunView))
async def get_check_run(caller: SeatCaller, id: UUID, number: RunNumber) -> Response:
    """One check run, with every test's result."""
    async with caller.reading() as (session, seat_id):
        run = await runs.get(session, (await tasks.get(session, seat_id, id)).start_id, number)
        await runs.load_tests(session, [run])
    return answer(run.view())


@router.get("/v1/task-runs/{id}/check-runs/{number}/log", openapi_extra=operation(gives=LogPage))
async def read_check_run_log(caller: SeatCaller, id: UUID, number: RunNumber, offset: Offset = 0) -> Response:
    async with caller.reading() as (session, seat_id):
        run = await runs.get(session, (await tasks.get(session, seat_id, id)).start_id, number)
        return answer(await logs.read_run(session, run, offset))


@router.post("/v1/task-runs/{id}/cancel", openapi_extra=operation(gives=CancelRequested, effect="write"))
async def cancel_task_run(caller: SeatCaller, id: UUID) -> Response:
    return answer(await task_tools.cancel(caller, ById(id=id)))


@router.get("/v1/events", openapi_extra=operation(gives=EventPage))
async def read_events(
    caller: SeatCaller,
    after: Annotated[int, Query(ge=0, lt=2**63)] = 0,
    wait: Seconds = 0,
) -> Response:
    async with caller.reading() as (_, seat_id):
        pass
    with waiting(caller.request, caller.token, seat_id, wait) as poll:
        while True:
            async with caller.reading() as (session, _):
                events = await tasks.events_after(session, seat_id, after)
            if events or not await poll.more():
                return answer(EventPage(events=events, cursor=events[-1].number if events else after))
