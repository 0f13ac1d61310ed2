"""Branch groups and the history of their selections."""

from alembic import op

revision = "00004"
down_revision = "00003"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE branch_groups (
            id uuid PRIMARY KEY REFERENCES starts ON DELETE CASCADE,
            seat_id uuid NOT NULL REFERENCES seats ON DELETE CASCADE,
            request_id uuid NOT NULL,
            parent_execution_id uuid NOT NULL,
            snapshot_sha256 varchar NOT NULL,
            input_file_count integer NOT NULL,
            handoff_preview varchar NOT NULL,
            created_at timestamptz NOT NULL,
            revision integer NOT NULL DEFAULT 1
        );
        CREATE INDEX groups_by_seat ON branch_groups (seat_id, created_at, id);

        CREATE TABLE selections (
            group_id uuid REFERENCES branch_groups ON DELETE CASCADE,
            revision integer,
            task_run_id uuid NOT NULL,
            result_sha256 varchar NOT NULL,
            generation bigint NOT NULL,
            selected_at timestamptz NOT NULL,
            PRIMARY KEY (group_id, revision)
        );
        """
    )
