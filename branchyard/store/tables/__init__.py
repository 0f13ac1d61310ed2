"""The declared schema. Each row class types what queries return; its plural declares the table."""

from branchyard.store.tables import groups, seats, tasks

__all__ = ["groups", "seats", "tasks"]
