"""What the sweeper reads."""

from uuid import UUID

from branchyard.store.db.session import Session
from branchyard.store.tasks.endings import OVERDUE


async def seats_with_overdue_tasks(session: Session) -> list[UUID]:
    return await session.values(f"SELECT DISTINCT seat_id FROM task_runs WHERE {OVERDUE}")


async def created_spares(session: Session) -> list[UUID]:
    return await session.values(
        "SELECT id FROM sandboxes WHERE role = 'spare' AND runtime_id IS NOT NULL AND retired_at IS NULL"
    )


async def without_a_row(session: Session, sandbox_ids: list[UUID]) -> list[UUID]:
    return await session.values("SELECT unnest($1::uuid[]) EXCEPT SELECT id FROM sandboxes", sandbox_ids)


async def any_slot_in_use(session: Session) -> bool:
    return bool(await session.run("SELECT FROM task_runs WHERE cleaned_at IS NULL LIMIT 1"))
