"""Model budgets."""

revision = "00002"
down_revision = "00001"


def upgrade() -> None:
    pass
