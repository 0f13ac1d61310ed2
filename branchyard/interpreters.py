"""Which parts of this host an interpreter needs in order to run."""

import os
from pathlib import Path

# Not the whole prefix: in one like ~/.local, the rest is the user's own data.
INSTALLATION_FOLDERS = ("bin", "lib", "lib64", "libexec", "include")


def interpreter_paths(executable: Path) -> list[Path]:
    """The installation behind an interpreter, under each name by which its links reach it."""
    paths: list[Path] = []
    while executable.exists():
        prefix = executable.parent.parent
        if (prefix / "pyvenv.cfg").is_file():
            paths.append(prefix)
        elif executable.parent.name == "bin" and executable.resolve().is_relative_to(prefix.resolve() / "bin"):
            paths += [prefix / name for name in INSTALLATION_FOLDERS if (prefix / name).is_dir()]
        else:
            paths.append(executable)
        if not executable.is_symlink():
            break
        executable = Path(os.path.normpath(executable.parent / executable.readlink()))
    return paths
