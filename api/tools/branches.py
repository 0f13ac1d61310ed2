"""The `branches.*` tools that start, read and select in a group."""

import logging
from datetime import UTC, datetime

from api.http.caller import Caller
from api.http.waiting import LOOK_AGAIN_SECONDS, waiting
from branchyard.contract.arguments import ById, ListGroups, Select, StartGroup, Wait
from branchyard.contract.views import Comparison, GroupPage
from branchyard.store.db.notifications import reached
from branchyard.store.tasks import admission, groups

log = logging.getLogger(__name__)


async def start(caller: Caller, request: StartGroup) -> Comparison:
    async with caller.writing() as (tx, seat):
        group_id = await admission.admit(tx, seat, caller.execution_id, request)
        group = await groups.compare(tx, seat.id, group_id)
    log.info("start accepted", extra={"seat_id": seat.id, "group_id": group_id})
    return group


async def compare(caller: Caller, request: ById) -> Comparison:
    async with caller.reading() as (session, seat_id):
        return await groups.compare(session, seat_id, request.id)


async def wait(caller: Caller, request: Wait) -> Comparison:
    with waiting(caller.request, caller.token, reached(request.id, request.until), request.timeout_seconds) as poll:
        while True:
            group = await compare(caller, request)
            if group.has_reached(request.until) or not await poll.more(_seconds_to_deadline(group)):
                return group


def _seconds_to_deadline(group: Comparison) -> float:
    """Wake up at the deadline, because with the worker down no notification comes. Rereading ends overdue tasks."""
    if group.all_terminal:
        return LOOK_AGAIN_SECONDS
    seconds = (group.alternatives[0].deadline - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0.05), LOOK_AGAIN_SECONDS)


async def select(caller: Caller, choice: Select) -> Comparison:
    async with caller.writing() as (tx, seat):
        group = await groups.select(tx, seat, choice)
    log.info("selected", extra={"seat_id": seat.id, "group_id": group.id, "task_run_id": choice.task_run_id})
    return group


async def list_groups(caller: Caller, query: ListGroups) -> GroupPage:
    async with caller.reading() as (session, seat_id):
        return await groups.page(session, seat_id, query)
