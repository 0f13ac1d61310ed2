"""The shapes of what the runner and the API send each other. The runner needs them only as types."""

from __future__ import annotations

from typing import Literal, TypedDict


class FileText(TypedDict):
    path: str
    content: str


class ModelAccess(TypedDict):
    api: Literal["openai", "anthropic"]
    name: str
    key: str


class CheckPlan(TypedDict):
    kind: str  # baseline, check, own_tests, cross_check, baseline_score, score or judge
    seconds: float  # for the command alone
    protect: list[str]  # relative to the top of the workspace
    junit: list[str]
    patches: list[str]  # which of result, sibling and original there are to fetch
    result_patch: str | None  # in Latin-1, if it is small enough to come along
    artifacts: list[FileText]  # the result's, to lay over the inputs
    restored: list[str]  # the result's artifacts that are left out of `artifacts` because they are tests


class NetworkPlan(TypedDict):
    is_open: bool  # whether the request opens any host
    environment: dict[str, str]  # the site's mirrors
    files: dict[str, str]  # the mirrors' configuration files, by their paths in the home folder
    certificates: str


class SetupPlan(TypedDict):
    command: str
    makes_cache: bool  # True if this sandbox is for the snapshot's setup, and nothing else
    places: list[str]  # what the cached setup left in the workspace
    outdated: bool  # an earlier round has changed the manifests
    # The site's credentials. Empty unless `makes_cache`.
    environment: dict[str, str]
    files: dict[str, str]
    secrets: list[str]


class Outlook(TypedDict):
    snapshot: str  # the one that a spare's task is likely to have
    copy: bool  # whether to check it out now


class History(TypedDict):
    """The commits and tags below the workspace's own commit."""

    packs: str  # in Base64, as a snapshot is downloaded
    has_files: bool  # whether the commits name old contents, which have to be downloaded
    refs: str  # the tags, as lines of git's packed-refs file
    # These are for the workspace's own commit. It is not made if its one parent has the same tree.
    parents: list[str]
    parent_tree: str | None
    time: int
    head_tags: list[tuple[str, int | None]]  # each name, with its time if the tag is annotated
    ignore: dict[str, str]  # the person's own rules: under "" for the top, and under its path for each submodule


class Assignment(TypedDict):
    seconds_left: float
    command: list[str]
    environment: dict[str, str]
    handoff: str
    prompt: str
    input_files: list[FileText]
    artifact_paths: list[str]
    model: ModelAccess | None
    snapshot: str | None
    overlay: str | None  # the snapshot's tree, if the workspace is now an overlay on it
    folder: str  # where the command starts, relative to the workspace
    origin: dict[str, str | None]  # the request's `origin`
    # If the origin names a git state, the JSON of its History, or of a text that says why there is none.
    history: str | None
    network: NetworkPlan | None  # None where the sandbox has a network of its own, and so needs no proxy
    setup: SetupPlan | None
    check: CheckPlan | None  # None for the work itself


class LogChunk(TypedDict):
    offset: int  # bytes of UTF-8 sent before this chunk, so that a repeat is harmless
    text: str


class Report(TypedDict):
    state: Literal["completed", "failed", "timed_out"]
    reason: str | None  # exit_status, bad_artifact, out_of_memory, harness_missing, ...
    exit_code: int | None  # the harness's, if it failed by exiting with one
    output: str
    error: str
    artifacts: list[FileText]
    changes: dict[str, object] | None
    log: LogChunk | None  # the rest of the log, which saves a short task a call


class CheckReport(TypedDict):
    exit_code: int | None  # None when the command could not run or did not end
    reason: str | None
    output: str
    seconds: float
    restored: list[str]  # the first test files and settings that were put back
    report_promised: bool
    log: LogChunk | None
