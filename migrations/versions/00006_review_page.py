"""The review page's sessions, and the words by which it finds groups."""

from alembic import op

revision = "00006"
down_revision = "00005"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE review_sessions (
            secret_sha256 varchar PRIMARY KEY,
            signed_in boolean NOT NULL,
            token_id uuid NOT NULL REFERENCES seat_tokens ON DELETE CASCADE,
            admin_token_sha256 varchar,
            holder varchar NOT NULL,
            scheme varchar NOT NULL,
            hostname varchar NOT NULL,
            expires_at timestamptz NOT NULL
        );
        CREATE INDEX review_sessions_by_token ON review_sessions (token_id);
        CREATE INDEX review_sessions_by_expiry ON review_sessions (expires_at);

        CREATE TABLE group_words (
            id uuid PRIMARY KEY REFERENCES branch_groups ON DELETE CASCADE,
            seat_id uuid NOT NULL,
            created_at timestamptz NOT NULL,
            words tsvector NOT NULL
        );
        INSERT INTO group_words
        SELECT id, seat_id, created_at, strip(to_tsvector('simple', handoff_preview)) FROM branch_groups;
        CREATE INDEX groups_by_word ON group_words USING gin (words);
        """
    )
