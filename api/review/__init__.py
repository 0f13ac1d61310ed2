"""The review page: watch, compare and choose in a browser."""
