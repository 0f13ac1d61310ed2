"""These tests take services down, so they share a Postgres and a Temporal of their own."""

import pytest

from tests.support.stack import running_services


@pytest.fixture(scope="package")
def fragile_services():
    with running_services() as services:
        yield services
