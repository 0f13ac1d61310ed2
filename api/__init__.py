"""The HTTP service: tools, seats, sandbox routes, the model gateway and the review page."""
