"""Calls that meet an organisation's deletion halfway."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.stack import eventually


def await_blocked(stack):
    query = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    eventually(lambda: stack.sql(f"SELECT EXISTS ({query}) AS blocked")[0]["blocked"])


@pytest.mark.parametrize(("method", "path"), [("PUT", "-new"), ("PUT", ""), ("POST", "/tokens")])
def test_a_seat_or_token_for_a_vanishing_organisation_is_not_found(stack, seat, method, path):
    with ThreadPoolExecutor() as pool, psycopg.connect(stack.settings["database_url"]) as deleting:
        deleting.execute("DELETE FROM organizations WHERE name = %s", [seat.organization])
        call = pool.submit(stack.admin, method, seat.admin_path + path, {"harness": "shell"})
        await_blocked(stack)
    assert call.result().status_code == 404


def test_a_deletion_takes_its_locks_in_the_order_of_a_reservation(stack, seat):
    with ThreadPoolExecutor() as pool, psycopg.connect(stack.settings["database_url"]) as reserving:
        reserving.execute("SELECT FROM organizations WHERE name = %s FOR NO KEY UPDATE", [seat.organization])
        call = pool.submit(stack.admin, "DELETE", f"/{seat.organization}")
        await_blocked(stack)
        reserving.execute("SELECT FROM seats WHERE id = %s FOR KEY SHARE NOWAIT", [seat.id])
    assert call.result().status_code == 204
