"""The connections to Postgres, through foreign defaults, migrations, failovers and callers who hang up."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.support.seat import group_request
from tests.support.snapshots import upload
from tests.support.stack import eventually


def test_the_databases_own_defaults_change_nothing(services, new_stack):
    url = services.new_database()
    with psycopg.connect(url) as connection:
        for setting in ("default_transaction_isolation = 'repeatable read'", "DateStyle = German"):
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
    seat = new_stack(database_url=url, apis=2, workers=0).new_seat()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: seat.tool("branches.start", group_request()), range(8)))
    assert [answer.status_code for answer in answers] == [200] * 8
    assert sum(not answer.json()["is_error"] for answer in answers) == 2


def test_a_running_api_outlasts_a_newer_releases_migration(new_stack):
    stack = new_stack(workers=0)
    seat = stack.new_seat()
    for _ in range(20):
        seat.get("/v1/seat").raise_for_status()
    stack.sql("ALTER TABLE seats ADD COLUMN newer text")
    assert [seat.get("/v1/seat").status_code for _ in range(10)] == [503] + [200] * 9


def test_the_api_waits_for_a_standby_to_be_promoted(own_services, new_stack):
    postgres = own_services.postgres
    stack = new_stack(own_services, workers=0)
    seat = stack.new_seat()
    (row,) = stack.sql("SHOW data_directory")
    stack.sql("COPY (SELECT WHERE false) TO '" + row["data_directory"] + "/standby.signal'")
    postgres.stop()
    postgres.start()
    rollbacks = "SELECT xact_rollback AS count FROM pg_stat_database WHERE datname = current_database()"
    before = stack.sql(rollbacks)
    eventually(lambda: stack.sql(rollbacks) != before)
    assert seat.tool("branches.start", group_request()).status_code == 503
    stack.sql("SELECT pg_promote()")
    eventually(lambda: seat.tool("branches.start", group_request()).status_code == 200, seconds=20)


def test_abandoned_downloads_cost_no_connection(new_stack):
    stack = new_stack(workers=0)
    seat = stack.new_seat()
    snapshot = upload(seat, {"f": os.urandom(2**22)}, "w")
    request = f"GET /v1/snapshots/{snapshot}/pack HTTP/1.1\r\nAuthorization: Bearer {seat.token}\r\n\r\n"
    backends = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'branchyard'"
    before = {row["pid"] for row in stack.sql(backends)}
    for _ in range(100):
        with socket.create_connection((stack.http.base_url.host, stack.http.base_url.port), timeout=60) as connection:
            connection.sendall(request.encode())
            assert connection.recv(12) == b"HTTP/1.1 200"
    assert before <= {row["pid"] for row in stack.sql(backends)}
