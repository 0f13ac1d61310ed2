"""Work on a real repository: snapshots, diffs, and applying a result."""
