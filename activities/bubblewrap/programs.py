"""Which parts of the host a program needs in order to run."""

import os
import shutil
from pathlib import Path

from branchyard.interpreters import interpreter_paths


def find_program(name: str) -> tuple[dict[str, Path], list[Path]]:
    """The commands to put on a jail's PATH so that `name` runs there, and the paths that they need."""
    if not (found := shutil.which(name)):
        return {}, []
    program = Path(found).resolve()
    commands = {Path(name).name: program}
    packages = [folder for folder in program.parents if folder.name == "node_modules"]
    paths = packages[-1:] or [program]
    if (program.parent.parent / "pyvenv.cfg").is_file():
        return commands, interpreter_paths(program.parent / "python")
    match _shebang(program):
        case [env, *words] if Path(env).name == "env":
            wanted = next((word for word in words if not word.startswith("-")), "")
            if interpreter := shutil.which(wanted):
                commands[wanted] = Path(interpreter).resolve()
                paths += interpreter_paths(commands[wanted])
        case [interpreter, *_]:
            paths += interpreter_paths(Path(interpreter))
    return commands, paths


def _shebang(program: Path) -> list[str]:
    with program.open("rb") as file:
        line = file.readline(512)
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
