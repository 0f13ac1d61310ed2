"""A seat whose harness is preloaded keeps some spares without it, for checks."""

from alembic import op

revision = "00015"
down_revision = "00014"


def upgrade() -> None:
    op.execute("ALTER TABLE sandboxes ADD for_checks boolean NOT NULL DEFAULT false")
