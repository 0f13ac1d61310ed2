"""Run alternatives in disposable sandboxes, compare them and record the choice."""

from importlib import import_module

from branchyard.errors import (
    BranchyardError,
    Conflict,
    Fenced,
    Forbidden,
    Invalid,
    NotFound,
    Refusal,
    TooLarge,
    Unauthenticated,
    Unavailable,
)

__all__ = [
    "Admin",
    "BranchyardError",
    "Client",
    "Conflict",
    "Fenced",
    "Forbidden",
    "Invalid",
    "NotFound",
    "Refusal",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "connect",
    "create_snapshot",
]

# Stands in for typing.TYPE_CHECKING, since every command would wait for that import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from branchyard.client.admin import Admin
    from branchyard.client.seat import Client
    from branchyard.library.yard import connect
    from branchyard.worktree.tools import create_snapshot
else:

    def __getattr__(name):
        # The clients are imported on first use, because they load pydantic and steadmesh-tools must start quickly.
        module = {
            "Admin": "client.admin",
            "Client": "client.seat",
            "connect": "library.yard",
            "create_snapshot": "worktree.tools",
        }.get(name)
        if module is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"branchyard.{module}"), name)
