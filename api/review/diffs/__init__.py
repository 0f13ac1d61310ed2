"""Shows diffs that git has made."""
