import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from tests.support.seat import FOREVER, choice, group_request, states, task_ids
from tests.support.stack import eventually, free_port, private_folder, running_stack

ONCE = "echo began; sleep 2; echo ended"


def test_without_temporal_callers_go_on_and_a_wiped_one_heals(fragile_services, new_stack):
    temporal, health = fragile_services.temporal, f"127.0.0.1:{free_port()}"
    stack = new_stack(fragile_services, worker_listen=health)
    seat = stack.new_seat(max_workers=8)
    running = seat.start(ONCE, ONCE)
    seat.await_running(running)
    assert httpx.get(f"http://{health}/readyz").json() == {"postgres": True, "temporal": True}

    os.kill(temporal.pid, signal.SIGKILL)
    accepted, overdue = seat.start(), seat.start(FOREVER, FOREVER, timeout_seconds=1)
    assert states(seat.wait(overdue)) == ["timed_out", "timed_out"]
    assert seat.call("branches.select", choice(seat.wait(running)))["revision"] == 2
    assert states(seat.compare(accepted)) == ["pending", "pending"]
    down = httpx.get(f"http://{health}/readyz")
    assert (down.status_code, down.json()) == (503, {"postgres": True, "temporal": False})
    assert stack.http.get("/readyz").status_code == 200

    temporal.stop()
    for path in temporal.folder.glob("temporal.db*"):
        path.unlink()
    temporal.start()
    for group, state in ((running, "completed"), (accepted, "completed"), (overdue, "timed_out")):
        assert states(seat.wait(group, "cleaned")) == [state, state]
    assert [seat.log(task_id) for task_id in task_ids(running)] == ["began\nended\n"] * 2
    assert len(seat.events()) == 6


@pytest.mark.parametrize("how", ["killed", "paused"])
def test_without_postgres_callers_get_503_and_sandboxes_keep_their_results(fragile_services, new_stack, how):
    postgres = fragile_services.postgres
    stack = new_stack(fragile_services)
    seat = stack.new_seat()
    group = seat.start(ONCE, ONCE)
    seat.await_running(group)
    processes = [
        row["pid"] for row in stack.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'branchyard'")
    ]
    processes.append(postgres.pid)
    if how == "killed":
        os.kill(postgres.pid, signal.SIGKILL)
    else:
        for pid in processes:
            os.kill(pid, signal.SIGSTOP)
    try:
        eventually(lambda: "branchyard_postgres_up 0.0" in stack.http.get("/metrics").text)
        for response in (
            stack.http.get("/readyz"),
            seat.tool("branches.start", group_request()),
            seat.get("/v1/events"),
        ):
            assert (response.status_code, response.json()["code"]) == (503, "unavailable")
        assert stack.http.get("/healthz").status_code == 200
    finally:
        if how == "killed":
            postgres.start()
        else:
            for pid in processes:
                os.kill(pid, signal.SIGCONT)
    eventually(lambda: stack.http.get("/readyz").is_success)
    assert [each["output_preview"] for each in seat.wait(group, "cleaned")["alternatives"]] == ["began\nended\n"] * 2


def test_a_stopping_api_answers_those_who_wait(new_stack):
    stack = new_stack(workers=0)
    seat = stack.new_seat()
    group = seat.start()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(seat.call, "branches.wait", {"id": group["id"], "timeout_seconds": 45})
        eventually(lambda: waiting.running() and seat.compare(group) and seat.compare(group))
        stack.api.stop()
        assert waiting.result()["all_terminal"] is False
    assert stack.api.process.returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a small disk")
def test_a_full_disk_is_named_and_loses_nothing(fragile_services):
    with private_folder() as disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", disk], check=True)
        try:
            # Root's Postgres has a mount namespace of its own, which must be made after the mount.
            fragile_services.postgres.start()
            with psycopg.connect(fragile_services.postgres.url, autocommit=True) as connection:
                connection.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
            url = fragile_services.new_database("TABLESPACE small")
            with running_stack(fragile_services, workers=0, database_url=url) as stack:
                seat = stack.new_seat()
                before = seat.start()
                request = group_request(input_files=[{"path": "f", "content": os.urandom(100_000).hex()}])
                with pytest.raises(OSError, match="No space"):
                    (disk / "ballast").write_bytes(bytes(2**25))
                refused = seat.tool("branches.start", request)
                assert refused.status_code == 503
                assert "disk is full" in refused.json()["message"]
                assert seat.compare(before) == before
                (disk / "ballast").unlink()
                assert seat.call("branches.start", request)["input_file_count"] == 1
        finally:
            with psycopg.connect(fragile_services.postgres.url, autocommit=True) as connection:
                for (name,) in connection.execute(
                    "SELECT datname FROM pg_database WHERE dattablespace > 16383"
                ).fetchall():
                    connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
            subprocess.run(["umount", "--lazy", disk], check=True)
