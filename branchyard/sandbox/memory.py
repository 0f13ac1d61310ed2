"""How much memory the harness holds, for sandboxes that have no cgroup."""

from __future__ import annotations

import os

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


def exceeds(limit: int) -> bool:
    resident = {pid: _resident(pid) for pid in os.listdir("/proc") if pid.isdigit() and pid != "1"}
    if sum(resident.values()) <= limit:
        return False
    # Resident sizes count shared pages once for each process. The exact figure is slower to read.
    return sum(_proportional(pid, size) for pid, size in resident.items()) > limit


def _resident(pid: str) -> int:
    try:
        with open(f"/proc/{pid}/statm", "rb") as file:
            return int(file.read().split()[1]) * PAGE_BYTES
    except OSError:
        return 0


def _proportional(pid: str, resident: int) -> int:
    try:
        with open(f"/proc/{pid}/smaps_rollup", "rb") as file:
            return sum(int(line.split()[1]) * 1024 for line in file if line.startswith(b"Pss:"))
    except PermissionError:
        return resident
    except OSError:
        return 0
