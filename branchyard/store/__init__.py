"""Postgres, which decides every change of state."""
