"""Most rules need no sandbox, so these tests have two APIs and no worker: tasks stay pending until played."""

import pytest

from tests.support.runner import play
from tests.support.seat import task_ids
from tests.support.stack import running_stack


@pytest.fixture(scope="package")
def shared_stack(services):
    with running_stack(services, apis=2, workers=0) as stack:
        yield stack


@pytest.fixture
def ended(stack, seat):
    """A group whose first two alternatives completed and whose third failed."""
    group = seat.start("a", "b", "c")
    for task_id, state in zip(task_ids(group), ("completed", "completed", "failed"), strict=True):
        play(stack, task_id, state=state, output=task_id)
    return seat.compare(group)
