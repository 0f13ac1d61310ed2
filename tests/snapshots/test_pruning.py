import asyncio
from datetime import timedelta

from branchyard.store.db.database import Database
from branchyard.store.db.pruning import prune
from tests.support.snapshots import upload
from tests.support.stack import eventually


def prune_old(stack):
    async def run():
        async with Database.open(stack.settings["database_url"]) as database:
            await prune(database, timedelta(days=1))

    asyncio.run(run())


def test_pruning_takes_only_old_snapshots_and_patches_that_nothing_refers_to(stack, seat):
    def stored():
        return {row["sha256"] for row in stack.sql("SELECT sha256 FROM blobs WHERE seat_id = %s", seat.id)}

    used, _ = upload(seat, {"a": b"used"}), upload(seat, {"a": b"unused"})
    task = seat.await_task(seat.run_task("echo changed > a", snapshot=used)["id"], "cleaned_at")
    stack.sql("UPDATE blobs SET used_at = now() - interval '2 days'")
    fresh = upload(seat, {"a": b"fresh"})
    prune_old(stack)
    assert stored() == {used, task["changes"]["patch_sha256"], fresh}

    stack.sql("UPDATE task_runs SET created_at = now() - interval '2 days', cleaned_at = now() - interval '2 days'")
    prune_old(stack)
    assert stored() == {fresh}


def test_a_kept_round_keeps_the_rounds_before_it_in_any_seat_of_its_organisation(stack, seat):
    def run_round(on, earlier=None):
        options = {"snapshot": upload(on, {"a": str(earlier).encode()})} | ({"follows": earlier} if earlier else {})
        return on.await_task(on.run_task("echo changed >> a", **options)["id"], "cleaned_at")["id"]

    def prune_after_ageing(*ids):
        back = "interval '2 days'"
        ageing = f"UPDATE task_runs SET created_at = created_at - {back}, cleaned_at = cleaned_at - {back}"
        stack.sql(f"{ageing} WHERE id = ANY(%s::uuid[])", list(ids))
        stack.sql(f"UPDATE blobs SET used_at = now() - {back}")
        prune_old(stack)
        return {str(row["id"]) for row in stack.sql("SELECT id FROM task_runs")} & {*rounds, foreign}

    colleague, stranger = stack.new_seat(organization=seat.organization), stack.new_seat()
    rounds = [run_round(seat)]
    for on in (colleague, seat):
        rounds.append(run_round(on, rounds[-1]))
    foreign = run_round(stranger, rounds[-1])
    assert prune_after_ageing(*rounds[:2]) == {*rounds, foreign}
    for on, task in zip((seat, colleague), rounds, strict=False):
        snapshot = on.get(f"/v1/task-runs/{task}").json()["request"]["snapshot"]
        assert on.get(f"/v1/snapshots/{snapshot}/pack").status_code == 200
        assert "changed" in on.get(f"/v1/task-runs/{task}/patch").text
    assert prune_after_ageing(rounds[2]) == {foreign}


def test_pruning_frees_only_the_contents_that_no_kept_snapshot_shares(stack, seat):
    shared = {f"{number}": b"%d" % number for number in range(300)}
    old = upload(seat, shared | {"edited": b"old"})
    stack.sql("UPDATE blobs SET used_at = now() - interval '2 days'")
    new = upload(seat, shared | {"edited": b"new"})
    # The seat's one checkout is then of the old snapshot.
    assert seat.get(f"/v1/snapshots/{old}/pack").status_code == 200
    prune_old(stack)
    assert stack.sql("SELECT count(*) FROM contents WHERE seat_id = %s", seat.id) == [{"count": 301}]
    eventually(lambda: not list(stack.settings["snapshot_cache_folder"].glob(f"*/{seat.id}/*")))
    assert seat.run_task("cat edited 299", snapshot=new)["result"]["output"] == "new299"


def test_what_an_origin_names_is_kept_with_its_task(stack, seat):
    snapshot, git, original = (upload(seat, {"index.json": content}) for content in (b"1", b"2", b"3"))
    seat.run_task("true", snapshot=snapshot, origin={"git": git, "original": original})
    stack.sql("UPDATE blobs SET used_at = now() - interval '2 days'")
    prune_old(stack)
    assert [seat.get(f"/v1/snapshots/{each}").status_code for each in (git, original)] == [200, 200]
