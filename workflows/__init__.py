"""Deterministic Temporal workflows. Ids in, ids out."""
