"""What model calls have been charged, and what open calls have reserved."""

from alembic import op

revision = "00002"
down_revision = "00001"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE organization_charges (
            organization varchar REFERENCES organizations ON DELETE CASCADE,
            day date,
            output_tokens bigint NOT NULL,
            PRIMARY KEY (organization, day)
        );

        CREATE TABLE seat_charges (
            seat_id uuid REFERENCES seats ON DELETE CASCADE,
            day date,
            output_tokens bigint NOT NULL,
            PRIMARY KEY (seat_id, day)
        );

        CREATE TABLE execution_charges (
            execution_id uuid PRIMARY KEY REFERENCES executions ON DELETE CASCADE,
            output_tokens bigint NOT NULL
        );

        CREATE TABLE reservations (
            id uuid PRIMARY KEY,
            organization varchar NOT NULL,
            seat_id uuid NOT NULL,
            execution_id uuid NOT NULL REFERENCES executions ON DELETE CASCADE,
            task_run_id uuid,
            day date NOT NULL,
            output_tokens bigint NOT NULL,
            expires_at timestamptz NOT NULL
        );
        CREATE INDEX reservations_by_organization ON reservations (organization);
        """
    )
