"""Sandboxes as local jails, made with bubblewrap."""

from activities.bubblewrap.runtime import open_runtime

__all__ = ["open_runtime"]
