"""What a workspace gets of a person's repository."""

import os
import shutil
import subprocess

import pytest

import branchyard
from tests.support.project import Project
from tests.support.snapshots import Link, statuses, upload

LISTING = "git ls-files | xargs"
PASSWORD = b"password: made-up-word\n"


@pytest.fixture
def output(seat):
    def of(script, made):
        task = seat.run_task(f"set -e; {script}", **made.options)
        assert task["state"] == "completed", task["result"]
        return task["result"]["output"]

    return of


def add_submodule(project, other, path):
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", other.root, path)
    project.commit({})


def test_links_arrive_as_links(client, output, tmp_path):
    links = {"a": Link("file"), "dangling": Link("../none"), "to-folder": Link("sub"), "long": Link("x/" * 200)}
    project = Project(tmp_path / "project", {"file": b"text\n", "sub/z": b"", **links})
    made = branchyard.create_snapshot(client, project.root)
    assert output(f"cat a; readlink {' '.join(links)}", made).split() == ["text", *(x.target for x in links.values())]


def test_initialised_submodules_come_with_their_own_secrets_and_ignore_rules(client, seat, output, tmp_path):
    inner = Project(tmp_path / "inner", {"deep": b"1", ".env": b"A=1"})
    library = Project(tmp_path / "library", {".version": b"1", ".gitignore": b"*.o\n"})
    add_submodule(library, inner, "inner")
    project = Project(tmp_path / "project", {".gitignore": b"*.c\n"})
    add_submodule(project, library, "lib")
    add_submodule(project, inner, "absent")
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "update", "--init", "--recursive")
    project.git("submodule", "-q", "deinit", "absent")
    project.write({"lib/inner/deep": b"edited", "lib/loose": b""})

    made = branchyard.create_snapshot(client, project.root, history=5)
    assert made.left_out == {"secrets": ["lib/inner/.env"], "untracked": ["lib/loose"], "submodules": ["absent"]}
    assert output("git checkout -q HEAD~2; cat lib/.version lib/inner/deep", made) == "1edited"
    task = seat.run_task("touch new.c new.o lib/new.c lib/new.o", **made.options)
    assert statuses(seat, task["id"]) == {"new.o": "added", "lib/new.c": "added"}


FILTERS = {
    "crypt": ("cat", True),
    "private": ("base64", True),
    "shifted": ("tr a-z n-za-m", True),
    "tidy": ("sed 's/: /:/'", False),
    "lfs": ("sha256sum", False),
}


def test_files_that_git_stores_encrypted_are_secrets(client, output, tmp_path):
    project = Project(tmp_path / "project", {})
    for name, (clean, _) in FILTERS.items():
        project.git("config", f"filter.{name}.clean", clean)
    sealed = b"password: ENC[AES256_GCM,data:bWFkZQ==,iv:dXA=,tag:dXA=,type:str]\n"
    rules = "".join(f"{name} filter={name}\n" for name in FILTERS).encode()
    project.commit(dict.fromkeys(FILTERS, PASSWORD) | {".gitattributes": rules, "opened": sealed, "sealed": sealed})
    project.write({"opened": PASSWORD})
    secrets = sorted([name for name, (_, secret) in FILTERS.items() if secret] + ["opened"])
    assert branchyard.create_snapshot(client, project.root).left_out == {"secrets": secrets}
    named = branchyard.create_snapshot(client, project.root, files=["private"])
    assert output(LISTING, named) == ".gitattributes lfs private sealed tidy\n"


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_a_file_that_git_crypt_now_guards_is_in_no_commit(client, output, tmp_path):
    project = Project(tmp_path / "project", {"vault/prod.yml": PASSWORD, "app": b"1"})
    subprocess.run(["git-crypt", "init"], cwd=project.root, check=True, capture_output=True)
    project.commit({".gitattributes": b"vault/** filter=git-crypt\n", "vault/prod.yml": PASSWORD * 2})
    made = branchyard.create_snapshot(client, project.root, history=9)
    assert made.left_out == {"secrets": ["vault/prod.yml"]}
    assert "made-up" not in output("git cat-file --batch-all-objects --batch | strings", made)


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_what_a_sparse_checkout_hides_is_named(client, output, tmp_path, index):
    project = Project(tmp_path / "project", dict.fromkeys(["top", "in/a", "out/a", "out/deep/b"], b""))
    project.git("sparse-checkout", "set", "--cone", index, "in")
    made = branchyard.create_snapshot(client, project.root, history=1)
    assert made.left_out == {"sparse": ["out/"]}
    assert output(f"{LISTING}; git rev-list --count HEAD", made) == "in/a top\n1\n"


DESCRIPTIONS = ["", "--tags", "--tags --match=web@*", "--tags --first-parent --match=v*"]


def tagged_project(folder):
    project = Project(folder, {"file": b"old content\n"})
    project.git("tag", "web@2.0")
    project.git("checkout", "-qb", "side")
    project.commit({"side": b"1\n"})
    project.git("checkout", "-q", "-")
    project.commit({"file": b"second\n"})
    project.git("tag", "-am", "A release", "v1.4.0")
    project.git("merge", "-q", "--no-edit", "side")
    project.git("tag", "nightly")
    project.commit({"file": b"second\nthird\n"})
    return project


@pytest.mark.parametrize("history", [0, 2, 99])
def test_git_describe_answers_as_in_the_repository(client, output, tmp_path, history):
    project = tagged_project(tmp_path / "project")
    script = "set -f;" + ";".join(f"git describe --dirty {words}" for words in DESCRIPTIONS)
    described = output(script, branchyard.create_snapshot(client, project.root, history=history)).split()
    expected = [project.git("describe", *words.split(), text=True) for words in DESCRIPTIONS]
    assert [each.rpartition("-g")[0] for each in described] == [each.rpartition("-g")[0] for each in expected]


def test_old_contents_and_messages_stay_out_by_default(client, output, tmp_path):
    made = branchyard.create_snapshot(client, tagged_project(tmp_path / "project").root)
    everything = output("git fsck --strict >&2; git cat-file --batch-all-objects --batch | strings", made)
    assert "third" in everything
    assert not any(text in everything for text in ("old content", "A commit", "A release", "test@localhost"))


def test_a_whole_history_without_secrets_has_the_very_same_commits(client, output, tmp_path):
    project = tagged_project(tmp_path / "project")
    project.commit({"side": None, "link": Link("file"), os.fsdecode(b'caf\xe9 "\n'): b"odd"})
    project.commit({"link": None, "side/now-a-folder": b""})
    made = branchyard.create_snapshot(client, project.root, history=99)
    assert output("git status --short; git rev-parse HEAD", made) == project.git("rev-parse", "HEAD", text=True)


def test_history_serves_blame_and_bisect_and_holds_no_secret(client, output, tmp_path):
    key = b"-----BEGIN RSA PRIVATE KEY-----\nmade-up-key\n"
    settings = b"".join(b"MADE_UP_%d=made-up-word\n" % number for number in range(20))
    project = Project(tmp_path / "project", {"too-old": b"forgotten\n"})
    project.commit({"too-old": None, "count": b"0\n", "settings": settings, "deploy": key, "old/.npmrc": PASSWORD})
    project.commit({"count": b"0\n1\n", "settings": None, ".env": settings + b"MORE=1\n", "deploy": None})
    for count in (3, 4, 5):
        project.commit({"count": b"".join(b"%d\n" % number for number in range(count)), "old/.npmrc": None})
    project.write({"draft": b""})
    made = branchyard.create_snapshot(client, project.root, history=5, files=["draft"])
    assert output("git log --format=%s | uniq -c | xargs", made) == "1 Snapshot 5 A commit\n"
    assert output("git blame -s count | cut -c2-7 | uniq | wc -l", made) == "5\n"
    bisect = "(git bisect start HEAD HEAD~5; git bisect run sh -c '! grep 2 count') >&2; git show bisect/bad:count"
    assert output(bisect, made) == "0\n1\n2\n"
    everything = output("git cat-file --batch-all-objects --batch | strings", made)
    assert "made-up" not in everything
    assert "forgotten" not in everything


def test_a_repository_without_commits_has_no_history(client, output, tmp_path):
    project = Project(tmp_path)
    project.git("init", "-q")
    project.write({"file": b""})
    project.git("add", "file")
    assert output(LISTING, branchyard.create_snapshot(client, tmp_path, history=3)) == "file\n"


@pytest.mark.parametrize("configured", [True, False])
def test_the_persons_own_ignore_rules_count(client, seat, tmp_path, configured):
    project = Project(tmp_path / "project", {".gitignore": b"!.tool-settings\n"})
    Project(tmp_path).write({"mine" if configured else "config/git/ignore": b"# Mine\n.tool*\n*.tmp\n"})
    if configured:
        project.git("config", "core.excludesFile", tmp_path / "mine")
    project.write({".git/info/exclude": b"scratch/\n!kept.tmp\n"})
    script = "mkdir scratch; touch scratch/a .tool-log .tool-settings kept.tmp; git status --short"
    task = seat.run_task(script, **branchyard.create_snapshot(client, project.root).options)
    assert list(statuses(seat, task["id"])) == task["result"]["output"].split()[1::2] == [".tool-settings", "kept.tmp"]
    assert task["changes"]["left_out"] == [".tool-log", "scratch/"]


def test_an_origin_that_is_no_git_state_fails_plainly(client, seat, tmp_path):
    snapshot = branchyard.create_snapshot(client, Project(tmp_path / "project", {"index.json": b"[]"}).root).snapshot
    task = seat.run_task("true", snapshot=snapshot, origin={"git": snapshot})
    assert (task["reason"], "origin.git" in task["result"]["error"]) == ("bad_workspace", True)


@pytest.mark.parametrize("distance", [1500, 2500])
def test_a_distant_tag_is_found_and_counted(client, output, tmp_path, distance):
    project = Project(tmp_path / "project", {"file": b""})
    project.git("tag", "-am", "A release", "v1")
    commit = "commit refs/heads/long\ncommitter A <a@localhost> 2000000000 +0000\ndata 0\n"
    project.git("fast-import", "--quiet", input=f"{commit}from v1^0\n{commit * (distance - 1)}".encode())
    project.git("checkout", "-q", "long")
    assert output("git describe", branchyard.create_snapshot(client, project.root)).startswith(f"v1-{distance}-g")


def test_tags_at_head_and_names_that_are_not_unicode_arrive_in_a_sound_repository(client, output, tmp_path):
    project = Project(tmp_path / "project", {"file": b"1"})
    project.git("tag", "-am", "first", os.fsdecode(b"caf\xe9"))
    project.commit({"file": b"2"})
    project.git("tag", "light")
    project.git("tag", "-am", "second", "v2")
    script = "git fsck --strict --no-dangling; git describe; git tag --points-at HEAD; git describe HEAD^ | od -An -tx1"
    for history in (0, 1, 2):
        made = branchyard.create_snapshot(client, project.root, history=history)
        assert output(script, made).split() == ["v2", "light", "v2", "63", "61", "66", "e9", "0a"]


@pytest.mark.parametrize(
    "state",
    [
        b"[",
        b"[]",
        b'{"commits": [], "tags": [{"name": "a\\nprogress b", "commit": 0, "time": null}], "ignore": {}}',
        b'{"commits": [{"parents": [7], "time": 0, "message": null}], "tags": [], "ignore": {}}',
    ],
)
def test_a_git_state_that_no_client_made_fails_the_task_by_name(seat, state):
    origin = {"project": "made-up", "git": upload(seat, {"index.json": state})}
    task = seat.run_task("true", snapshot=upload(seat, {"file": b""}), origin=origin)
    assert (task["state"], task["reason"]) == ("failed", "bad_workspace")
    assert task["result"]["error"].startswith(("origin.git is not one", "The history cannot be built"))
