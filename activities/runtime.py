"""The one interface between the activities and the place where sandboxes run."""

from dataclasses import dataclass
from typing import Literal, Protocol
from uuid import UUID

from branchyard.contract.office.seats import SandboxSettings


@dataclass(frozen=True)
class SandboxSpec:
    id: UUID
    settings: SandboxSettings
    lifetime_seconds: int
    # The secret with which the runner proves its identity, in a runtime that has no tokens of its own.
    identity: str


@dataclass(frozen=True)
class SandboxProblem:
    """Why a sandbox is not running.

    no_room: it may start once others are gone, so its task stays pending and spares are removed to make room.
    delayed: it may still start, but removing spares would not help.
    lost: it has ended or vanished, and another may replace it if it had not yet claimed its task.
    refused: no sandbox with these settings will run.
    """

    kind: Literal["no_room", "delayed", "lost", "refused"]
    reason: str
    message: str


class CannotCreate(Exception):
    def __init__(self, problem: SandboxProblem) -> None:
        super().__init__(problem.message)
        self.problem = problem


class Runtime(Protocol):
    """Every method is safe to repeat, also from two workers at once. Any other exception is retried."""

    async def create(self, spec: SandboxSpec) -> str:
        """Start the sandbox unless it exists, and give the runtime's own id for it."""

    async def watch(self, sandbox_id: UUID, known: SandboxProblem | None) -> SandboxProblem | None:
        """Wait until the sandbox's problem differs from `known`. An absent sandbox is lost."""

    async def remove(self, sandbox_id: UUID) -> None:
        """Return only when the sandbox and all its processes are confirmed gone."""

    async def survey(self) -> dict[UUID, SandboxProblem | None]:
        """Every sandbox of this installation that still needs removing, and no one else's."""
