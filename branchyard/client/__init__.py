"""Calls a Branchyard server."""
