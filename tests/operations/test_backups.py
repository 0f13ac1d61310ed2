import stat

from tests.support.person import new_person
from tests.support.seat import FOREVER, Seat, choice, states


def test_a_persons_groups_and_choices_come_back_in_a_new_home():
    with new_person() as old, new_person() as new:
        group = old.scripts(a="echo one", b="echo two")
        old.run("select", group["id"], "b")
        old.run("wait", group["id"])
        backup = old.folder / "backup"
        old.run("backup", backup)
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600
        assert "exists already" in old.run("backup", backup, status=1).stderr

        (new.folder / "cut").write_bytes(backup.read_bytes()[: backup.stat().st_size * 3 // 4])
        assert "pg_restore" in new.run("restore", "cut", status=3).stderr
        new.run("restore", backup)
        assert "in use already" in new.run("restore", backup, status=1).stderr
        restored = new.json("compare", group["id"])
        assert restored["selection"] == old.json("compare", group["id"])["selection"]
        assert [each["output_preview"] for each in restored["alternatives"]] == ["one\n", "two\n"]
        assert states(new.scripts(a="true", b="true")) == ["completed", "completed"]


def test_a_restored_server_is_whole_and_repeats_no_work(services, new_stack):
    stack = new_stack()
    seat = stack.new_seat()
    ended = seat.run("echo a > f", "echo b | tee f", artifact_paths=["f"], checks=["cat f"], until="cleaned")
    seat.call("branches.select", choice(ended, 1))
    stack.worker.stop()
    unstarted = seat.start(FOREVER, FOREVER)
    url = services.new_database()
    with new_person() as operator:
        operator.run("backup", "file", variables={"BRANCHYARD_DATABASE_URL": stack.settings["database_url"]})
        operator.run("restore", "file", variables={"BRANCHYARD_DATABASE_URL": url})

    restored = Seat(new_stack(database_url=url).http, seat.get("/v1/seat").json(), seat.token)
    task_id = ended["alternatives"][1]["task_run_id"]
    for path in (f"/v1/branches/{ended['id']}", f"/v1/task-runs/{task_id}", f"/v1/task-runs/{task_id}/log"):
        assert restored.get(path).json() == seat.get(path).raise_for_status().json()
    after = restored.wait(unstarted, "cleaned")
    assert [(each["state"], each["started_at"]) for each in after["alternatives"]] == [("timed_out", None)] * 2
    assert restored.post("/v1/lease/renew", {"generation": seat.generation}).json()["code"] == "fenced"
