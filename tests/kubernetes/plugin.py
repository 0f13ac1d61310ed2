"""With `-p tests.kubernetes.plugin`, every stack of the run uses Pods."""

import pytest

from tests.kubernetes.cluster import named_cluster


@pytest.fixture(scope="session")
def cluster():
    with named_cluster() as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def nothing_left(request, cluster):
    """For the shared stack. A test's own stack is checked as it stops."""
    shared = request.getfixturevalue("shared_stack") if "stack" in request.fixturenames else None
    yield
    if shared:
        cluster.assert_only_spares_are_left(shared)
