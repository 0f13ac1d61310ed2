"""Metrics, logs, spares, pruning and deletion."""

import json
import os
import signal

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.seat import FOREVER, choice, group_request, states, task_ids
from tests.support.stack import ADMIN_TOKEN, eventually, free_port


def samples(text):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def jails(stack):
    return list(stack.settings["jail_folder"].glob("*/*.jail"))


def test_metrics_and_logs_follow_a_group_and_hold_no_secret(new_stack):
    health = f"127.0.0.1:{free_port()}"
    stack = new_stack(worker_listen=health)
    seat = stack.new_seat()
    group = seat.start("echo PRIVATE", FOREVER, handoff="PRIVATE")
    seat.await_running(group)
    seat.await_task(task_ids(group)[0], "cleaned_at")

    api = samples(stack.http.get("/metrics").text)
    assert (api["branchyard_tasks_running",], api["branchyard_slots_in_use",]) == (1, 1)
    assert api["branchyard_request_seconds_count", "/v1/tools/branches.start", "200"] == 1
    assert not any(task_ids(group)[0] in str(key) for key in api)
    eventually(
        lambda: samples(httpx.get(f"http://{health}/metrics").text).get(("branchyard_tasks_cleaned_total", "completed"))
    )

    lines = [json.loads(line) for line in stack.logs().splitlines()]
    assert [(line["message"], line.get("task_run_id")) for line in lines if line.get("group_id") == group["id"]] == [
        ("start accepted", None),
        ("task cleaned", task_ids(group)[0]),
    ]
    assert not any(secret in stack.logs() for secret in ("PRIVATE", seat.token, ADMIN_TOKEN, seat.turn["gateway_key"]))


def test_spares_stay_under_the_cap_and_go_when_the_seat_is_idle(new_stack):
    stack = new_stack(max_spares=3, spare_idle_seconds=3600)
    first = stack.new_seat(spares=2)
    stack.wait_for_spares(first, 2)
    second = stack.new_seat(spares=2)
    stack.wait_for_spares(second, 1)
    assert len(stack.ready_spares(first)) == 2, "a seat that was just active keeps its own"
    stack.sql("UPDATE seats SET active_at = now() - interval '2 hours' WHERE id = %s", first.id)
    stack.wait_for_spares(second, 2)
    eventually(lambda: len(jails(stack)) == 2)
    assert stack.ready_spares(first) == []


def kill_sandboxes(stack, seat, role):
    for row in stack.sql("SELECT runtime_id FROM sandboxes WHERE seat_id = %s AND role = %s", seat.id, role):
        os.kill(int(row["runtime_id"]), signal.SIGKILL)


def test_a_dead_spare_costs_no_task_and_a_dead_worker_is_never_repeated(stack):
    seat = stack.new_seat(spares=2)
    stack.wait_for_spares(seat, 2)
    pids = [row["runtime_id"] for row in stack.sql("SELECT runtime_id FROM sandboxes WHERE seat_id = %s", seat.id)]
    kill_sandboxes(stack, seat, "spare")
    eventually(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in pids), every=0.005)
    group = seat.start(*[f"echo began; {FOREVER}"] * 2)
    eventually(lambda: [seat.log(task_id) for task_id in task_ids(group)] == ["began\n"] * 2)
    kill_sandboxes(stack, seat, "work")
    group = seat.wait(group, "cleaned")
    assert states(group) == ["failed", "failed"]
    assert all(each["reason"] == "sandbox_lost" and each["error_preview"] for each in group["alternatives"])


def test_deleting_an_organisation_leaves_no_row_and_no_sandbox(new_stack):
    stack = new_stack()
    kept = stack.new_seat()
    kept_group = kept.run(until="cleaned")

    def rows():
        tables = stack.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {row["tablename"]: stack.sql(f"SELECT count(*) FROM {row['tablename']}") for row in tables}

    before = rows()
    seat = stack.new_seat(spares=1)
    seat.call("branches.select", choice(seat.run("echo a", "echo b", checks=["true"], until="cleaned")))
    seat.await_running(seat.start(FOREVER, FOREVER))
    assert stack.admin("DELETE", f"/{seat.organization}").status_code == 204
    assert seat.get("/v1/branches").status_code == 401
    eventually(lambda: not jails(stack))
    assert rows() == before
    assert kept.compare(kept_group) == kept_group


def test_pruning_is_off_unless_asked_and_never_lets_work_run_again(new_stack):
    stack = new_stack()
    seat = stack.new_seat(max_workers=8)
    request = group_request()
    old = seat.wait(seat.call("branches.start", request), "cleaned")
    chosen_today = seat.call("branches.select", choice(seat.run(until="cleaned")))
    live = seat.start("true", FOREVER)
    seat.await_task(task_ids(live)[0], "cleaned_at")
    stack.sql(
        "UPDATE task_runs SET created_at = created_at - interval '9 days', cleaned_at = cleaned_at - interval '9 days'"
    )
    recent = seat.run(until="cleaned")
    stack.worker.stop()
    assert len(seat.get("/v1/branches").json()["branches"]) == 4

    stack.worker.environment["BRANCHYARD_PRUNE_AFTER_DAYS"] = "7"
    stack.worker.start()
    eventually(lambda: seat.get(f"/v1/branches/{old['id']}").status_code == 404)
    kept = [group["id"] for group in seat.get("/v1/branches").json()["branches"]]
    assert kept == [recent["id"], live["id"], chosen_today["id"]]
    assert "pruned" in seat.refusal("branches.start", request)["message"]
    assert len(seat.get("/v1/task-runs").json()["task_runs"]) == 6
