"""Runs on the connection on which `branchyard.store.schema.migrate` holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
with context.begin_transaction():
    context.run_migrations()
