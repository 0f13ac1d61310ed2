"""Starts, task runs and their sandboxes."""

from alembic import op

revision = "00003"
down_revision = "00002"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE starts (
            id uuid PRIMARY KEY,
            seat_id uuid NOT NULL REFERENCES seats ON DELETE CASCADE,
            request jsonb NOT NULL,
            request_sha256 varchar NOT NULL,
            dispatched_at timestamptz
        );
        CREATE INDEX starts_by_seat ON starts (seat_id);

        CREATE TABLE task_runs (
            id uuid PRIMARY KEY,
            seat_id uuid NOT NULL REFERENCES seats ON DELETE CASCADE,
            start_id uuid NOT NULL REFERENCES starts ON DELETE CASCADE,
            position integer NOT NULL,
            name varchar,
            parent_execution_id uuid NOT NULL,
            parent_generation bigint NOT NULL,
            state varchar NOT NULL DEFAULT 'pending',
            reason varchar,
            waiting_for varchar,
            lost_sandboxes integer NOT NULL DEFAULT 0,
            created_at timestamptz NOT NULL,
            deadline timestamptz NOT NULL,
            started_at timestamptz,
            finished_at timestamptz,
            cleaned_at timestamptz,
            run_seconds double precision,
            input_tokens bigint NOT NULL DEFAULT 0,
            output_tokens bigint NOT NULL DEFAULT 0,
            log_bytes integer NOT NULL DEFAULT 0,
            last_log_line varchar NOT NULL DEFAULT '',
            result_sha256 varchar,
            output_preview varchar NOT NULL DEFAULT '',
            output_truncated boolean NOT NULL DEFAULT false,
            error_preview varchar NOT NULL DEFAULT '',
            error_truncated boolean NOT NULL DEFAULT false,
            artifact_count integer NOT NULL DEFAULT 0,
            artifact_bytes integer NOT NULL DEFAULT 0,
            artifacts_sha256 varchar,
            changes jsonb,
            checks jsonb NOT NULL DEFAULT '[]',
            checks_pending integer NOT NULL,
            CONSTRAINT one_task_per_position UNIQUE (start_id, position),
            CONSTRAINT live_until_finished CHECK ((state IN ('pending', 'running')) = (finished_at IS NULL)),
            CONSTRAINT every_ending_has_a_result CHECK ((finished_at IS NULL) = (result_sha256 IS NULL)),
            CONSTRAINT cleaned_comes_last
                CHECK (cleaned_at IS NULL OR (finished_at IS NOT NULL AND checks_pending = 0))
        );
        CREATE INDEX tasks_by_seat ON task_runs (seat_id, created_at, id);
        CREATE INDEX tasks_in_slots ON task_runs (seat_id, deadline) WHERE cleaned_at IS NULL;

        CREATE TABLE task_results (
            task_run_id uuid PRIMARY KEY REFERENCES task_runs ON DELETE CASCADE,
            result jsonb NOT NULL
        );

        CREATE TABLE task_logs (
            task_run_id uuid REFERENCES task_runs ON DELETE CASCADE,
            end_byte integer,
            text varchar NOT NULL,
            PRIMARY KEY (task_run_id, end_byte)
        );

        CREATE TABLE check_outputs (
            task_run_id uuid REFERENCES task_runs ON DELETE CASCADE,
            position integer,
            output varchar NOT NULL,
            PRIMARY KEY (task_run_id, position)
        );

        CREATE TABLE sandboxes (
            id uuid PRIMARY KEY,
            seat_id uuid NOT NULL REFERENCES seats ON DELETE CASCADE,
            role varchar NOT NULL,
            task_run_id uuid REFERENCES task_runs ON DELETE CASCADE CONSTRAINT one_sandbox_at_a_time UNIQUE,
            deadline timestamptz NOT NULL,
            runtime_id varchar,
            nonce_sha256 varchar,
            claimed_at timestamptz,
            retired_at timestamptz,
            CONSTRAINT spares_hold_no_task CHECK ((role = 'spare') = (task_run_id IS NULL))
        );
        CREATE INDEX sandboxes_by_seat ON sandboxes (seat_id);
        """
    )
