"""The database's schema, as Alembic revisions in order."""
