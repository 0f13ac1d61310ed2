"""Organisations, seats, tokens, executions and events."""

from alembic import op

revision = "00001"
down_revision = None


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE installation (id uuid PRIMARY KEY, secret bytea NOT NULL);
        INSERT INTO installation
        VALUES (gen_random_uuid(), uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

        CREATE TABLE organizations (name varchar PRIMARY KEY, model_budgets jsonb NOT NULL);

        CREATE TABLE seats (
            id uuid PRIMARY KEY,
            organization varchar NOT NULL REFERENCES organizations ON DELETE CASCADE,
            name varchar NOT NULL,
            settings jsonb NOT NULL,
            generation bigint NOT NULL DEFAULT 0,
            holder varchar,
            lease_expires_at timestamptz,
            event_count bigint NOT NULL DEFAULT 0,
            active_at timestamptz,
            spares_paused_until timestamptz,
            CONSTRAINT one_seat_per_name UNIQUE (organization, name)
        );
        CREATE INDEX seats_by_activity ON seats (active_at);

        CREATE TABLE seat_tokens (
            id uuid PRIMARY KEY,
            seat_id uuid NOT NULL REFERENCES seats ON DELETE CASCADE,
            sha256 varchar NOT NULL CONSTRAINT one_seat_per_token UNIQUE,
            created_at timestamptz NOT NULL,
            revoked_at timestamptz
        );
        CREATE INDEX tokens_by_seat ON seat_tokens (seat_id);

        CREATE TABLE executions (
            id uuid PRIMARY KEY,
            seat_id uuid NOT NULL REFERENCES seats ON DELETE CASCADE,
            generation bigint NOT NULL,
            task_count integer NOT NULL DEFAULT 0,
            created_at timestamptz NOT NULL,
            finished_at timestamptz
        );
        CREATE INDEX executions_by_seat ON executions (seat_id);

        CREATE TABLE events (
            seat_id uuid REFERENCES seats ON DELETE CASCADE,
            number bigint,
            type varchar NOT NULL,
            task_run_id uuid NOT NULL,
            parent_execution_id uuid NOT NULL,
            state varchar NOT NULL,
            created_at timestamptz NOT NULL,
            PRIMARY KEY (seat_id, number)
        );
        """
    )
