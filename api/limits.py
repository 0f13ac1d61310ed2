"""What one caller may ask of one API process, so that it cannot starve the others."""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from branchyard.errors import Unavailable


class RequestRate:
    """Counts in windows of a second, so it remembers only the callers of this second."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._second = 0
        self._counts: Counter[Hashable] = Counter()

    def count(self, caller: Hashable) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second = second
            self._counts.clear()
        self._counts[caller] += 1
        if self._counts[caller] > self._per_second:
            raise Unavailable(
                f"more than {self._per_second} requests in one second; slow down, and wait rather than poll",
                reason="rate_limited",
            )


class Turns:
    """Lets a few calls of each caller at a shared resource, while its others queue among themselves."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._queues: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    def of(self, caller: Hashable) -> asyncio.Semaphore:
        return self._queues.get(caller) or self._queues.setdefault(caller, asyncio.Semaphore(self._at_once))


class OpenWaits:
    def __init__(self, most: int) -> None:
        self._most = most
        self._open: Counter[Hashable] = Counter()

    @contextmanager
    def hold(self, caller: Hashable) -> Iterator[None]:
        if self._open[caller] >= self._most:
            raise Unavailable(f"{self._most} waits are open already; let one end first", reason="too_many_waits")
        self._open[caller] += 1
        try:
            yield
        finally:
            self._open[caller] -= 1
            if not self._open[caller]:
                del self._open[caller]
