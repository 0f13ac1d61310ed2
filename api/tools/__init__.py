"""What each tool of the registry does."""
