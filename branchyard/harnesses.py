"""What each harness runs inside the sandbox."""

from dataclasses import dataclass, field

from branchyard.contract.seats import SandboxSettings
from branchyard.sandbox.protocol import PROMPT_FILE, RUNNER_PYTHON


@dataclass(frozen=True)
class Harness:
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    # The model APIs that it can use. Empty when it needs no model.
    apis: tuple[str, ...] = ()
    # Starts before there is a task, and reads its environment as one line of JSON on standard input.
    preload: bool = False
    # Runs on Branchyard's own Python packages, so a local sandbox must see them.
    needs_packages: bool = False
    # A program on the host's PATH that a local sandbox must see.
    program: str | None = None


def harness_for(settings: SandboxSettings) -> Harness:
    if settings.command:
        return Harness(settings.command)
    if settings.harness == "shell":
        return Harness(["sh", PROMPT_FILE])
    return Harness(
        [RUNNER_PYTHON, "-I", "-m", "branchyard.agent"],
        apis=("openai", "anthropic"),
        preload=True,
        needs_packages=True,
    )
