"""Reads a seat's task runs and events."""

from typing import Any
from uuid import UUID

from branchyard.contract.arguments import StoredRequest
from branchyard.contract.office.seats import Event
from branchyard.contract.views import TaskDetail, TaskPage, TaskSummary
from branchyard.errors import NotFound
from branchyard.evidence.traits import Traits
from branchyard.runner.messages import FileText
from branchyard.store.db.paging import newest_first
from branchyard.store.db.session import Session
from branchyard.store.db.tables.tasks import TaskRun

EVENTS_PER_PAGE = 200
# Less than one chunk of a blob.
SMALL_PATCH_BYTES = 64 * 1024
SUMMARY = "task_runs.*, task_runs.seat_id AS parent_seat_id, nullif(start_id, task_runs.id) AS group_id"


def _not_found(task_id: UUID) -> NotFound:
    return NotFound(f"this seat has no task run {task_id}; use an id from a start or a comparison")


async def get(session: Session, seat_id: UUID, task_id: UUID) -> TaskRun:
    task = await session.first(TaskRun, "SELECT * FROM task_runs WHERE seat_id = $1 AND id = $2", seat_id, task_id)
    if task is None:
        raise _not_found(task_id)
    return task


async def result_of(session: Session, task: TaskRun) -> dict[str, Any] | None:
    """The task's result. None if the task was live when `task` was read, even if it has ended since."""
    if task.finished_at is None:
        return None
    result: dict[str, Any] = await session.value("SELECT result FROM task_results WHERE task_run_id = $1", task.id)
    return result


async def result_for_checks(session: Session, task: TaskRun) -> tuple[list[FileText], Traits, bytes | None]:
    """The result's artifacts and traits, and its patch if that is small."""
    (row,) = await session.rows(
        """
        SELECT result -> 'artifacts' AS artifacts, traits,
               (SELECT data FROM blobs JOIN blob_chunks ON blob_id = id
                WHERE seat_id = $2 AND kind = 'patch' AND sha256 = $3 AND size <= $4) AS patch
        FROM task_results WHERE task_run_id = $1
        """,
        *(task.id, task.seat_id, (task.changes or {}).get("patch_sha256"), SMALL_PATCH_BYTES),
    )
    return row["artifacts"], Traits.model_validate(row["traits"]), row["patch"]


async def request_of(session: Session, task: TaskRun) -> StoredRequest:
    stored = await session.value("SELECT request FROM starts WHERE id = $1", task.start_id)
    return StoredRequest.model_validate(own_part(stored, task.position))


def own_part(request: dict[str, Any], position: int) -> dict[str, Any]:
    """An alternative's request is its group's, with its own name and prompt and nothing of a sibling's."""
    alternatives = request.pop("alternatives", None)
    return request | alternatives[position] if alternatives else request


async def detail(session: Session, seat_id: UUID, task_id: UUID) -> TaskDetail:
    found = await session.rows(
        f"""
        SELECT {SUMMARY}, request, result FROM task_runs
        JOIN starts ON starts.id = start_id LEFT JOIN task_results ON task_run_id = task_runs.id
        WHERE task_runs.seat_id = $1 AND task_runs.id = $2
        """,
        *(seat_id, task_id),
    )
    if not found:
        raise _not_found(task_id)
    return TaskDetail.model_validate(found[0] | {"request": own_part(found[0]["request"], found[0]["position"])})


async def page(session: Session, seat_id: UUID, limit: int, cursor: UUID | None) -> TaskPage:
    tasks, next_cursor = await newest_first(session, TaskSummary, "task_runs", SUMMARY, seat_id, limit, cursor)
    return TaskPage(task_runs=tasks, next_cursor=next_cursor)


async def events_after(session: Session, seat_id: UUID, number: int) -> list[Event]:
    return await session.all(
        Event,
        "SELECT * FROM events WHERE seat_id = $1 AND number > $2 ORDER BY number LIMIT $3",
        *(seat_id, number, EVENTS_PER_PAGE),
    )
