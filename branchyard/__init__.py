"""Run alternatives in disposable sandboxes, compare them and record the choice."""
