"""The `branchyard` command."""
