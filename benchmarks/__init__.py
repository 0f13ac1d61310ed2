"""Branchyard beside its baselines. Each module in `measures/` has a `measure(bench)` that yields rows."""
