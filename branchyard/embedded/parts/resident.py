"""The process in whose forks commands run. `branchyard.commands.resident` describes it."""

import sys

from branchyard.embedded.parts.part import Part


class Resident(Part):
    name = "The commands' resident"

    def launch(self) -> int:
        (self.folder / "socket").unlink(missing_ok=True)
        # It gets no variables, so that no command can see those of the one that started the services.
        return self.spawn([sys.executable, "-I", "-X", "utf8", "-m", "branchyard.commands.resident"], env={})

    def is_ready(self) -> bool:
        return (self.folder / "socket").exists()
