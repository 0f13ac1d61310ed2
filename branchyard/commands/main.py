"""Where the `branchyard` program starts."""

from branchyard.commands.resident.calling import hand_over


def main() -> int:
    if (status := hand_over()) is not None:
        return status
    from branchyard.commands.app import run_command

    return run_command()
