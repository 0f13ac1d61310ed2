"""Each limit of a start: at it, and one past it."""

import json

import pytest

from tests.support.seat import group_request, task_request

KIB = 1024


def named(*names):
    return {"alternatives": [{"name": name, "prompt": "p"} for name in names]}


def prompted(prompt):
    return {"alternatives": [{"name": "a", "prompt": "p"}, {"name": "b", "prompt": prompt}]}


def files(*paths, content=""):
    return {"input_files": [{"path": path, "content": content} for path in paths]}


ACCEPTED = {
    "handoff of 8 KiB": {"handoff": "é" * (4 * KIB)},
    "four alternatives": named("a", "b", "c", "d"),
    "name of 64 bytes": named("é" * 32, "b"),
    "name with inner spaces": named("a b", "b"),
    "prompt of 8 KiB": prompted("é" * (4 * KIB)),
    "64 files": files(*map(str, range(64))),
    "256 KiB with the path": files("ab", content="x" * (256 * KIB - 2)),
    "256 KiB, all escaped": files("ab", content="\x01" * (256 * KIB - 2)),
    "path of 240 bytes": files("é" * 120),
    "paths that only resemble bad ones": files(".gitignore", "a..b", "a", "ab/c", "-x y"),
    "64 artifacts": {"artifact_paths": list(map(str, range(64)))},
    "1 second": {"timeout_seconds": 1},
    "1200 seconds": {"timeout_seconds": 1200},
    "null for absent": {"input_files": None, "artifact_paths": None, "timeout_seconds": None},
}

BAD_PATHS = [
    *("", "/a", "../a", "a/../b", "..", "./a", "a//b", "a/", ".", "a\\b", "a\nb", "a\rb", "a\u2028b", "a\0"),
    *(".git", "a/.GiT/b", "é" * 120 + "x"),
]

REFUSED = [
    ({"request_id": "seven"}, "request_id"),
    ({"request_id": 7}, "request_id"),
    ({"request_id": None}, "request_id"),
    ({"handoff": " \n\t"}, "handoff: must not be blank"),
    ({"handoff": "é" * (4 * KIB) + "x"}, "handoff: is 8193 bytes, over the limit of 8192"),
    ({"handoff": "a\0"}, "handoff: holds a NUL"),
    ({"handoff": "\ud800"}, "handoff: is not valid UTF-8"),
    ({"handoff": 7}, "handoff"),
    (named("a"), "alternatives"),
    (named(*"abcde"), "alternatives"),
    (named("a", ""), "alternatives[1].name"),
    (named("a", "é" * 32 + "x"), "alternatives[1].name: is 65 bytes"),
    (named("a", " b"), "alternatives[1].name"),
    (named("a", "b\u00a0"), "alternatives[1].name"),
    (named("a", "b\nc"), "alternatives[1].name: must be one line"),
    (named("a", "b\u0085c"), "alternatives[1].name: must be one line"),
    (named("Straße", "STRASSE"), "alternatives[1].name: 'STRASSE' is used twice"),
    (prompted(" "), "alternatives[1].prompt"),
    (prompted("é" * (4 * KIB) + "x"), "alternatives[1].prompt: is 8193 bytes"),
    ({"alternatives": [{"name": "a", "prompt": "p", "model": "m"}] * 2}, "alternatives[0].model: unknown field"),
    (files(*map(str, range(65))), "input_files"),
    (files("ab", content="x" * (256 * KIB - 1)), "input_files: hold 262145 bytes"),
    (files("a", content="\0"), "input_files[0].content"),
    (files("a", "a"), "appears twice"),
    (files("a/b/c", "a"), "'a' is both a file and a folder"),
    *((files(path), "input_files[0].path") for path in BAD_PATHS),
    *(({"artifact_paths": [path]}, "artifact_paths[0]") for path in BAD_PATHS),
    ({"artifact_paths": list(map(str, range(65)))}, "artifact_paths"),
    ({"artifact_paths": ["a", "a"]}, "appears twice"),
    ({"artifact_paths": ["a", "a/b"]}, "both a file and a folder"),
    *(({"timeout_seconds": value}, "timeout_seconds") for value in (0, 1201, 10**30, 1.5, "60", True)),
    *(({name: "x"}, f"{name}: unknown field") for name in ("model", "harness", "image", "tools")),
    ({"\ud800": 1}, "UTF-8"),
]


def send(seat, name, arguments):
    # json.dumps escapes lone surrogates, which httpx would refuse to send.
    body = json.dumps({"arguments": arguments})
    return seat.http.post(f"/v1/tools/{name}", content=body, headers=seat.headers).raise_for_status().json()


@pytest.mark.parametrize("changes", ACCEPTED.values(), ids=ACCEPTED)
def test_accepted_at_the_limit_and_stored_as_sent(seat, changes):
    group = seat.start(**changes)
    stored = seat.get(f"/v1/branches/{group['id']}").json()["request"]
    assert all(stored[field] == value for field, value in changes.items() if value is not None)


def test_each_refusal_names_its_cause_and_leaves_nothing(seat):
    request = group_request()
    for changes, cause in REFUSED:
        answer = send(seat, "branches.start", request | changes)
        assert (answer["is_error"], answer["content"].get("error")) == (True, "invalid"), changes
        assert cause in answer["content"]["message"]
    assert seat.get("/v1/branches").json()["branches"] == seat.get("/v1/task-runs").json()["task_runs"] == []
    assert seat.call("branches.start", request)["request_id"] == request["request_id"]


def test_a_single_task_takes_a_longer_prompt(seat):
    assert seat.call("tasks.start", task_request("x" * 32 * KIB))["state"] == "pending"
    assert "32768" in seat.refusal("tasks.start", task_request("x" * (32 * KIB + 1)))["message"]
    over_http = seat.post("/v1/task-runs", task_request(""))
    assert (over_http.status_code, over_http.json()["code"]) == (400, "invalid")


def test_only_the_seat_raises_the_longest_timeout(stack):
    seat = stack.new_seat(max_timeout_seconds=5000)
    assert "5000" in seat.refusal("branches.start", group_request(timeout_seconds=5001))["message"]
    for arguments, seconds in (({"timeout_seconds": 5000}, 5000), ({}, 600)):
        task_id = seat.call("tasks.start", task_request(**arguments))["id"]
        (row,) = stack.sql("SELECT deadline - created_at AS time FROM task_runs WHERE id = %s", task_id)
        assert row["time"].total_seconds() == seconds


@pytest.mark.parametrize(("seconds", "accepted"), [(0, True), (45, True), (45.1, False), (-1, False)])
def test_how_long_a_wait_may_be(seat, ended, seconds, accepted):
    assert send(seat, "branches.wait", {"id": ended["id"], "timeout_seconds": seconds})["is_error"] is not accepted


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs a model"),
        ({"model": {"api": "openai", "name": "m", "api_key_env": "NO_SUCH_KEY"}}, "NO_SUCH_KEY"),
        ({"model": {"api": "anthropic", "name": "m", "api_key_file": "/no/such/key"}}, "/no/such/key"),
    ],
)
def test_an_agent_without_a_usable_model_is_refused_at_once(stack, settings, cause):
    refusal = stack.new_seat(harness="agent", **settings).refusal("branches.start", group_request())
    assert refusal["error"] == "invalid"
    assert cause in refusal["message"]
