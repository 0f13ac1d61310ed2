"""Snapshots and patches."""

from alembic import op

revision = "00005"
down_revision = "00004"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE blobs (
            id uuid PRIMARY KEY,
            seat_id uuid NOT NULL REFERENCES seats ON DELETE CASCADE,
            kind varchar NOT NULL,
            sha256 varchar NOT NULL,
            size bigint NOT NULL,
            details jsonb NOT NULL,
            used_at timestamptz NOT NULL DEFAULT now(),
            CONSTRAINT stored_once UNIQUE (seat_id, kind, sha256)
        );

        CREATE TABLE blob_chunks (
            blob_id uuid REFERENCES blobs ON DELETE CASCADE,
            position integer,
            data bytea NOT NULL,
            PRIMARY KEY (blob_id, position)
        );
        -- Packs are compressed already, and uncompressed values can be read in part.
        ALTER TABLE blob_chunks ALTER data SET STORAGE EXTERNAL;

        CREATE TABLE patch_files (
            blob_id uuid REFERENCES blobs ON DELETE CASCADE,
            position integer,
            file jsonb NOT NULL,
            PRIMARY KEY (blob_id, position)
        );
        """
    )
