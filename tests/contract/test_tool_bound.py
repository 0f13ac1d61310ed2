"""A tool's content fits 16 KiB whatever a worker wrote, and all that is cut can be read on."""

import json

import pytest

from tests.support.runner import play
from tests.support.seat import group_request, task_ids, task_request

KIB = 1024
AWKWARD = ["x", "é", "😀", "\x01", '"']


def size(content):
    return len(json.dumps(content))


def filled(character, most_bytes):
    return character * (most_bytes // len(character.encode()))


def pages(seat, field, **arguments):
    offset = 0
    while offset is not None:
        page = seat.call("tasks.get", {**arguments, "offset": offset})
        assert size(page) <= 16 * KIB
        assert size(page[field]) < 8 * KIB
        yield page[field]
        offset = page["next_offset"]


@pytest.mark.parametrize("character", AWKWARD)
def test_the_largest_result_can_be_read_whole_through_tools(stack, seat, character):
    paths = [f"{number:02}{filled(character, 238)}" for number in range(64)]
    output, error, content = (filled(character, kib * KIB) for kib in (16, 4, 32))
    artifacts = [{"path": path, "content": content if path == paths[0] else ""} for path in paths]
    task_id = seat.call("tasks.start", task_request(artifact_paths=paths))["id"]
    play(stack, task_id, output=output, error=error, artifacts=artifacts, log={"offset": 0, "text": content})

    first = seat.call("tasks.get", {"id": task_id})
    assert first["output_truncated"]
    assert first["error_truncated"] is (character != "x")
    assert first["artifacts_truncated"]
    assert "".join(pages(seat, "output", id=task_id)) == output
    assert "".join(pages(seat, "error", id=task_id, part="error")) == error
    assert "".join(pages(seat, "content", id=task_id, part="log")) == content
    assert "".join(pages(seat, "content", id=task_id, artifact_path=paths[0])) == content
    listed = [entry for page in pages(seat, "artifacts", id=task_id, part="artifacts") for entry in page]
    assert listed == [{"path": each["path"], "bytes": len(each["content"].encode())} for each in artifacts]


def test_sixty_four_ordinary_artifacts_are_listed_at_once(stack, seat):
    paths = [f"src/package/subpackage/a_module_with_a_long_name_{number}.py" for number in range(64)]
    task_id = seat.call("tasks.start", task_request(artifact_paths=paths))["id"]
    play(stack, task_id, artifacts=[{"path": path, "content": "x"} for path in paths])
    assert [each["path"] for each in seat.call("tasks.get", {"id": task_id})["artifacts"]] == paths


@pytest.mark.parametrize("character", AWKWARD)
def test_previews_are_cut_between_characters_and_flagged(stack, seat, character):
    names = [f"{number}{filled(character, 62)}." for number in range(4)]
    group = seat.call("branches.start", group_request(alternatives=[{"name": name, "prompt": "p"} for name in names]))
    for extra, task_id in zip(("", "x", "x", "x"), task_ids(group), strict=True):
        output, error = extra + filled(character, 256), extra + filled(character, 128)
        play(stack, task_id, output=output, error=error, log={"offset": 0, "text": output})
    group = seat.compare(group)
    assert size(group) <= 16 * KIB
    whole, cut, *_ = group["alternatives"]
    assert (whole["output_preview"], whole["output_truncated"]) == (filled(character, 256), False)
    assert (whole["error_preview"], whole["error_truncated"]) == (filled(character, 128), False)
    assert (cut["output_preview"], cut["output_truncated"]) == ("x" + filled(character, 255), True)
    assert (cut["error_preview"], cut["error_truncated"]) == ("x" + filled(character, 127), True)


def test_the_most_and_longest_verdicts_fit(stack, seat):
    names = [f"{number}{filled(chr(1), 62)}." for number in range(4)]
    alternatives = [{"name": name, "prompt": "p"} for name in names]
    group = seat.start(alternatives=alternatives, checks=[filled("\x01", KIB)] * 8)
    for task_id in task_ids(group):
        play(stack, task_id, output=filled("\x01", 16 * KIB), error=filled("\x01", 4 * KIB))
        seat.call("tasks.cancel", {"id": task_id})
    for content in (seat.compare(group), seat.call("tasks.get", {"id": task_ids(group)[0]})):
        assert size(content) <= 16 * KIB
        checks = content.get("alternatives", [content])[0]["checks"]
        assert [verdict["truncated"] for verdict in checks] == [True] * 8


def test_a_list_is_shortened_and_goes_on_from_there(stack):
    seat = stack.new_seat(max_workers=100)
    ids = []
    for _ in range(12):
        seat.new_turn()
        ids.insert(0, seat.start(handoff="\x01" * 300)["id"])
    first = seat.call("branches.list", {"limit": 200})
    assert size(first) <= 16 * KIB
    rest = seat.call("branches.list", {"cursor": first["next_cursor"]})
    assert [group["id"] for group in first["branches"] + rest["branches"]] == ids


def test_bad_offsets_and_absent_artifacts(stack, seat):
    task_id = seat.call("tasks.start", task_request())["id"]
    play(stack, task_id, output="é")
    assert "inside a character" in seat.refusal("tasks.get", {"id": task_id, "offset": 1})["message"]
    assert "past the end" in seat.refusal("tasks.get", {"id": task_id, "offset": 3})["message"]
    assert seat.refusal("tasks.get", {"id": task_id, "artifact_path": "a"})["error"] == "not_found"
