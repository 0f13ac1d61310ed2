from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.stack import running_services, running_stack

CRASH = "Exception in ASGI application"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def services():
    """One Postgres and one Temporal for the whole run."""
    with running_services() as services:
        yield services


@pytest.fixture(scope="session")
def runtime_settings(request):
    """Gives the settings that choose a new stack's runtime: local jails, or Pods with their plugin."""
    if request.config.pluginmanager.has_plugin("tests.kubernetes.plugin"):
        return request.getfixturevalue("cluster").stack_settings
    return dict


@pytest.fixture(scope="session")
def shared_stack(services, runtime_settings):
    with running_stack(services, **runtime_settings()) as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    """The API and worker that most tests share. What a test leaves there is deleted, and nothing may have crashed."""
    crashes = shared_stack.logs().count(CRASH)
    before = [row["name"] for row in shared_stack.sql("SELECT name FROM organizations")]
    yield shared_stack
    for row in shared_stack.sql("SELECT name FROM organizations WHERE name <> ALL(%s)", before):
        shared_stack.admin("DELETE", f"/{row['name']}").raise_for_status()
    assert shared_stack.logs().count(CRASH) == crashes, shared_stack.api.log.read_text()[-3000:]


@pytest.fixture
def seat(stack):
    return stack.new_seat()


@pytest.fixture
def new_stack(services, runtime_settings):
    """Starts a stack that the test may reconfigure, stop and kill."""
    with ExitStack() as stacks:
        yield lambda on=services, **options: stacks.enter_context(running_stack(on, **runtime_settings() | options))


@pytest.fixture
def own_services():
    """A Postgres and a Temporal that the test may stop. Name it before `new_stack`, so that it outlasts the stack."""
    with running_services() as services:
        yield services
