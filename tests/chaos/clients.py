"""Callers that start, retry, cancel and select through any outage, and write down all that they are told."""

import json
import random
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import UUID

import httpx

from tests.support.seat import choice, group_request, task_ids

PATIENCE_SECONDS = 240

# Each run of a task tells the provider its tag and a random number. That is the evidence, outside
# Branchyard, of how often it ran and what it was allowed to spend.
WORK = """python3 -S - <<'END'
import os, socket, time
run = os.urandom(8).hex()
host, _, rest = os.environ["OPENAI_BASE_URL"][7:].partition(":")
port, _, path = rest.partition("/")
body = '{"model": "m", "messages": [{"role": "user", "content": "%%s %%s"}]}' %% ("%(tag)s", run)
request = f"POST /{path}/chat/completions HTTP/1.1\\r\\nHost: api\\r\\nContent-Length: {len(body)}\\r\\n"
request += f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\\r\\n\\r\\n{body}"
for attempt in range(20):
    try:
        with socket.create_connection((host.encode(), int(port)), 10) as gateway:
            gateway.sendall(request.encode())
            if gateway.recv(12)[9:] in (b"200", b"429"):
                break
    except OSError:
        pass
    time.sleep(0.5)
print(run)
END
sleep %(seconds)s; echo %(tag)s > out; %(edits)s exit %(status)s"""

# A repository run starts from these. Its check passes if there is an answer.
FILES = {"answer": b"", "tests/given": b"test -s answer\n", "suite": b"for t in tests/*; do sh $t || exit 1; done\n"}
# The added test passes only on an equal answer, so that cross-checks tell the results apart.
ANSWER = "printf '%(answer)s' > answer; echo 'test \"$(cat answer)\" = \"%(answer)s\"' > tests/added;"
# Works for long enough to save twice. It only adds lines, so a later save always has more of them.
STEPS = "for step in $(seq 25); do echo $step >> steps; echo step $step >&2; sleep 1; done;"
STEP_AFTER_A_SAVE = 12
HOLDERS = """
    SELECT id, state, checks_pending, comparing, now() - created_at AS age FROM task_runs
    WHERE seat_id = %s AND cleaned_at IS NULL
"""


@dataclass
class Record:
    """Only what was acknowledged."""

    starts: dict = field(default_factory=dict)  # group id -> (request, task ids)
    last_start_at: dict = field(default_factory=dict)  # seat id -> the monotonic clock
    differing_replays: list = field(default_factory=list)
    endings: set = field(default_factory=set)  # (task id, state, result_sha256)
    selections: set = field(default_factory=set)  # (group id, revision, task id)
    cancelled: list = field(default_factory=list)  # (task id, the state read right after)
    stale_attempts: list = field(default_factory=list)  # (request id, status)
    answers: dict = field(default_factory=dict)  # a repository task's tag -> what it was told to answer
    cancelled_late: list = field(default_factory=list)  # task ids that had had the time to save
    events: dict = field(default_factory=dict)  # seat id -> task ids, in the order heard


class Client(threading.Thread):
    """Several share a seat, as a person's commands do."""

    def __init__(self, stack, seat, record, seed, enough, snapshot=None):
        super().__init__(daemon=True)
        self.stack, self.seat, self.record, self.enough = stack, seat, record, enough
        self.snapshot = snapshot
        self.dice = random.Random(seed)
        self.headers = {"Authorization": f"Bearer {seat.token}"}
        self.failure = None

    def run(self):
        try:
            self.open_turn()
            while not self.enough.is_set():
                self.one_group()
                if self.dice.random() < 0.02:
                    self.write_after_release()
        except BaseException as error:
            self.failure = error
            self.enough.set()

    def send(self, method, path, body=None):
        """To either API, until one answers. Now and then the first answer is dropped unread."""
        if method == "POST" and self.dice.random() < 0.1:
            self.send_and_hang_up(path, body)
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < give_up_at:
            with suppress(httpx.TransportError):
                url = self.dice.choice(self.stack.apis).url + path
                response = self.stack.http.request(method, url, json=body, headers=self.headers, timeout=15)
                if response.status_code != 503:
                    assert response.status_code < 500, response.text
                    return response
            time.sleep(0.2)
        raise AssertionError(f"no API answered {path}")

    def send_and_hang_up(self, path, body):
        url, content = httpx.URL(self.dice.choice(self.stack.apis).url), json.dumps(body or {})
        headers = {**self.headers, "Host": "api", "Content-Length": len(content)}
        lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", content]
        with suppress(OSError), socket.create_connection((url.host, url.port), 2) as connection:
            connection.sendall("\r\n".join(lines).encode())
            time.sleep(self.dice.uniform(0, 0.02))

    def open_turn(self):
        while True:
            lease = self.send("POST", "/v1/lease/acquire", {"holder": "chaos"}).json()
            self.headers["X-Steadmesh-Generation"] = str(lease["generation"])
            if (turn := self.send("POST", "/v1/executions")).is_success:
                self.headers["X-Steadmesh-Execution"] = turn.json()["id"]
                return

    def call(self, tool, arguments):
        while (response := self.send("POST", f"/v1/tools/{tool}", {"arguments": arguments})).status_code == 409:
            self.open_turn()
        content = response.raise_for_status().json()["content"]
        for each in content.get("alternatives", ()):
            if each["finished_at"]:
                self.record.endings.add((each["task_run_id"], each["state"], each["result_sha256"]))
        return content

    def new_request(self):
        request_id, in_repository = str(UUID(int=self.dice.getrandbits(128))), self.dice.random() < 0.4
        takes_long, prompts = in_repository and self.dice.random() < 0.25, []
        for position in range(self.dice.randint(2, 4)):
            tag, edits = f"{request_id}/{position}", ""
            if in_repository:
                self.record.answers[tag] = self.dice.choice(["", "1", "1", "2", "2"])
                edits = ANSWER % {"answer": self.record.answers[tag]} + (STEPS if takes_long and not position else "")
            seconds, status = self.dice.choice([0, 0, 0, 0.3, 1]), int(self.dice.random() < 0.1)
            prompts.append(WORK % {"tag": tag, "seconds": seconds, "edits": edits, "status": status})
        brief = 18 if takes_long else 2
        options = {"timeout_seconds": brief if self.dice.random() < 0.05 else 90, "artifact_paths": ["out"]}
        if in_repository:
            options |= {"snapshot": self.snapshot, "checks": ["sh suite"] if self.dice.random() < 0.7 else []}
        elif self.dice.random() < 0.05:
            options["checks"] = ["test -s out"]
        return group_request(*prompts, request_id=request_id, **options)

    def one_group(self):
        request, asked_at = self.new_request(), time.monotonic()
        while "error" in (group := self.call("branches.start", request)):
            # Starts form no queue, so the seat's other client may get the free slots many times in a row.
            waiting_since = max(asked_at, self.record.last_start_at.get(self.seat.id, 0))
            assert time.monotonic() < waiting_since + PATIENCE_SECONDS, (group, self.stack.sql(HOLDERS, self.seat.id))
            if group["details"]["reason"] == "execution_limit":
                self.open_turn()
            else:
                assert group["details"]["reason"] == "slots_full", group
                time.sleep(0.3)
        self.record.starts[group["id"]] = (request, task_ids(group))
        started_at = self.record.last_start_at[self.seat.id] = time.monotonic()
        if STEPS in request["alternatives"][0]["prompt"] and self.dice.random() < 0.8:
            self.cancel_after_a_save(group)
        elif self.dice.random() < 0.15:
            time.sleep(self.dice.choice([self.dice.uniform(0, 0.3)] * 3 + [2]))
            self.cancel(self.dice.choice(task_ids(group)))
        until = self.dice.choice(["all_terminal", "checked"])
        while not group["all_checked" if until == "checked" else until]:
            assert time.monotonic() < started_at + 2 * PATIENCE_SECONDS, group
            group = self.call("branches.wait", {"id": group["id"], "until": until, "timeout_seconds": 5})
        if self.dice.random() < 0.3 and task_ids(self.call("branches.start", request)) != task_ids(group):
            self.record.differing_replays.append(group["id"])
        for _ in range(self.dice.randint(0, 2)):
            group = self.select(group)

    def cancel(self, task_id):
        """Gives whether it was at once, as `tasks.cancel` does it, and not with the changes collected first."""
        if at_once := self.dice.random() < 0.7:
            self.call("tasks.cancel", {"id": task_id})
        else:
            while (response := self.send("POST", "/v1/task-runs/cancel", {"ids": [task_id]})).status_code == 409:
                self.open_turn()
            response.raise_for_status()
        self.record.cancelled.append((task_id, self.call("tasks.get", {"id": task_id})["state"]))
        return at_once

    def cancel_after_a_save(self, group):
        while not (first := self.call("branches.compare", {"id": group["id"]})["alternatives"][0])["finished_at"]:
            word, _, step = first["last_log_line"].partition(" ")
            if word == "step" and int(step) >= STEP_AFTER_A_SAVE:
                if self.cancel(first["task_run_id"]):
                    self.record.cancelled_late.append(first["task_run_id"])
                return
            time.sleep(1)

    def select(self, group):
        answer = self.call("branches.select", choice(group, self.dice.randrange(len(group["alternatives"]))))
        if "error" in answer:
            return self.call("branches.compare", {"id": group["id"]})
        self.record.selections.add((group["id"], answer["revision"], answer["selection"]["task_run_id"]))
        return answer

    def write_after_release(self):
        self.open_turn()
        self.send("POST", "/v1/lease/release")
        request = self.new_request()
        response = self.send("POST", "/v1/tools/branches.start", {"arguments": request})
        self.record.stale_attempts.append((request["request_id"], response.status_code))
        self.open_turn()


class Listener(Client):
    """Follows a seat's events by their cursor."""

    def run(self):
        heard, cursor = self.record.events.setdefault(self.seat.id, []), 0
        while True:
            last_look = self.enough.is_set()
            page = self.send("GET", f"/v1/events?after={cursor}&wait=1").json()
            heard += [event["task_run_id"] for event in page["events"]]
            cursor = page["cursor"]
            if last_look and not page["events"]:
                return
