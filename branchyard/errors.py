"""Every refusal, with its code and HTTP status. Imports nothing heavy: the commands load it at start."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar


class BranchyardError(Exception):
    code: ClassVar[str]
    status: ClassVar[int]

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def as_content(self) -> dict[str, Any]:
        """The error as the content of a tool's answer."""
        return {"error": self.code, "message": self.message, **({"details": self.details} if self.details else {})}


class Refusal(BranchyardError):
    """Something an agent should read and act on, so a tool call answers it with status 200."""


class Invalid(Refusal):
    code, status = "invalid", 400


class Forbidden(Refusal):
    code, status = "forbidden", 403


class NotFound(Refusal):
    code, status = "not_found", 404


class Conflict(Refusal):
    code, status = "conflict", 409


class Unauthenticated(BranchyardError):
    code, status = "unauthenticated", 401


class Fenced(BranchyardError):
    code, status = "fenced", 409


class TooLarge(BranchyardError):
    code, status = "too_large", 413


class BudgetExhausted(BranchyardError):
    code, status = "budget_exhausted", 429


class Unavailable(BranchyardError):
    code, status = "unavailable", 503


BY_CODE: dict[str, type[BranchyardError]] = {
    error.code: error
    for error in (
        *(Invalid, Forbidden, NotFound, Conflict),
        *(Unauthenticated, Fenced, TooLarge, BudgetExhausted, Unavailable),
    )
}
