"""Finds the starts that need a running workflow."""

from datetime import timedelta
from uuid import UUID

from pydantic import BaseModel

from branchyard.signatures import TaskRef
from branchyard.store.db.session import Session

BATCH = 100


class Due(BaseModel):
    id: UUID
    seat: str
    tasks: list[TaskRef]


async def take_due(session: Session, again_after: timedelta) -> list[Due]:
    """New starts, and unfinished ones last dispatched a while ago: their workflow may have been lost."""
    return await session.all(
        Due,
        """
        UPDATE starts SET dispatched_at = now() WHERE id = ANY(ARRAY(
            SELECT id FROM starts
            WHERE id = ANY(ARRAY(SELECT DISTINCT start_id FROM task_runs WHERE cleaned_at IS NULL))
              AND (dispatched_at IS NULL OR dispatched_at < now() - $1::interval)
            ORDER BY dispatched_at NULLS FIRST LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING id,
            (SELECT organization || '/' || name FROM seats WHERE id = seat_id) AS seat,
            (SELECT json_agg(json_build_object('id', id, 'name', name) ORDER BY position) FROM task_runs
             WHERE start_id = starts.id) AS tasks
        """,
        *(again_after, BATCH),
    )


async def put_back(session: Session, start_id: UUID) -> None:
    await session.run("UPDATE starts SET dispatched_at = NULL WHERE id = $1", start_id)
