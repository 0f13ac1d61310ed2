"""The declared schema. Each row class types what queries return; its plural declares the table."""

from branchyard.store.tables import budgets, groups, seats, tasks

__all__ = ["budgets", "groups", "seats", "tasks"]
