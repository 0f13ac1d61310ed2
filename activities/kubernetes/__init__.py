"""Sandboxes as Kubernetes Pods."""

from activities.kubernetes.runtime import open_runtime

__all__ = ["open_runtime"]
