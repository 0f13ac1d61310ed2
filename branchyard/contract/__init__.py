"""What callers send and receive, with its limits."""
