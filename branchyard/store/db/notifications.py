"""Wakes whoever waits on a topic. Only ever a hint: every waiter rereads the rows."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from branchyard.contract.arguments import Until

# Besides these, a topic is the id of what changed: a start (one of its tasks ended, was checked or was
# cleaned; or its selection changed), a sandbox (bound or retired) or a seat (it has a new event).
WORKFLOW_NEEDED = "workflow-needed"
SPARES_CHANGED = "spares-changed"
# Like SPARES_CHANGED, but not urgent, as when a seat has used a spare and still has others. The dispatcher delays it.
SPARES_CAN_WAIT = "spares-can-wait"

Topic = UUID | str


def reached(start_id: UUID, until: Until) -> Topic:
    """The topic for a wait on a start. The usual waits have their own, so that each ending does not wake them."""
    return f"{start_id}:{until}" if until in ("all_terminal", "checked") else start_id


class Subscription:
    def __init__(self) -> None:
        self.arrived = asyncio.Event()

    async def wait(self, seconds: float | None = None) -> bool:
        """Whether a notification arrived, during this wait or since the previous one."""
        try:
            async with asyncio.timeout(seconds):
                await self.arrived.wait()
        except TimeoutError:
            return False
        self.arrived.clear()
        return True


class Notifications:
    def __init__(self) -> None:
        self._subscriptions: defaultdict[str, set[Subscription]] = defaultdict(set)

    @contextmanager
    def subscribe(self, topic: Topic) -> Iterator[Subscription]:
        """Subscribe before reading the rows. Otherwise a change between the read and the subscription is missed."""
        name, subscription = str(topic), Subscription()
        self._subscriptions[name].add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions[name].discard(subscription)
            if not self._subscriptions[name]:
                del self._subscriptions[name]

    def publish(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for subscription in self._subscriptions.get(topic, ()):
                subscription.arrived.set()

    def wake_everyone(self) -> None:
        self.publish(self._subscriptions)
