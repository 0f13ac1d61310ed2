"""A seat as a caller sees it: plain HTTP, with none of Branchyard's own client."""

import time
from uuid import uuid4

# A prompt for a task that stays live until it is ended from outside.
FOREVER = "sleep 600"


def group_request(*prompts, **arguments):
    alternatives = [
        {"name": name, "prompt": prompt} for name, prompt in zip("abcdef", prompts or ("true", "true"), strict=False)
    ]
    return {"request_id": str(uuid4()), "handoff": "the handoff", "alternatives": alternatives, **arguments}


def task_request(prompt="true", **arguments):
    return {"request_id": str(uuid4()), "prompt": prompt, **arguments}


def choice(group, position=0, **changes):
    alternative = group["alternatives"][position]
    return {
        "id": group["id"],
        "task_run_id": alternative["task_run_id"],
        "expected_revision": group["revision"],
        "expected_result_sha256": alternative["result_sha256"] or "0" * 64,
        **changes,
    }


def states(group):
    return [alternative["state"] for alternative in group["alternatives"]]


def task_ids(group):
    return [alternative["task_run_id"] for alternative in group["alternatives"]]


class Seat:
    def __init__(self, http, view, token):
        self.http, self.token = http, token
        self.id, self.organization, self.name = view["id"], view["organization"], view["name"]
        self.admin_path = f"/{self.organization}/seats/{self.name}"
        self.generation = self.execution = self.turn = None

    @property
    def headers(self):
        return {
            "Authorization": f"Bearer {self.token}",
            **({"X-Steadmesh-Generation": str(self.generation)} if self.generation is not None else {}),
            **({"X-Steadmesh-Execution": str(self.execution)} if self.execution is not None else {}),
        }

    def get(self, path, **query):
        return self.http.get(path, params=query or None, headers=self.headers)

    def post(self, path, body=None, **options):
        return self.http.post(path, json=body, headers=self.headers, **options)

    def acquire(self, holder="test"):
        self.generation = self.post("/v1/lease/acquire", {"holder": holder}).raise_for_status().json()["generation"]

    def renew(self):
        self.post("/v1/lease/renew", {"generation": self.generation}).raise_for_status()

    def new_turn(self):
        self.turn = self.post("/v1/executions").raise_for_status().json()
        self.execution = self.turn["id"]

    def tool(self, name, arguments):
        """The raw response."""
        return self.post(f"/v1/tools/{name}", {"arguments": arguments})

    def call(self, name, arguments):
        """The content of a call that must succeed."""
        response = self.tool(name, arguments)
        if response.status_code == 409 and response.json().get("details") == {"reason": "lease_lapsed"}:
            self.renew()
            response = self.tool(name, arguments)
        assert response.status_code == 200, response.text
        assert response.json()["is_error"] is False, response.text
        return response.json()["content"]

    def refusal(self, name, arguments):
        """The content of a call that must be refused."""
        response = self.tool(name, arguments)
        assert response.status_code == 200, response.text
        assert response.json()["is_error"] is True, response.text
        return response.json()["content"]

    def start(self, *prompts, **arguments):
        return self.call("branches.start", group_request(*prompts, **arguments))

    def compare(self, group):
        return self.call("branches.compare", {"id": group["id"]})

    def wait(self, group, until="all_terminal"):
        """Fails unless `until` comes true within about two minutes."""
        field = {"all_terminal": "finished_at", "checked": "finished_at", "cleaned": "cleaned_at"}[until]
        for _ in range(3):
            seen = self.call("branches.wait", {"id": group["id"], "until": until, "timeout_seconds": 40})
            if all(each[field] for each in seen["alternatives"]) and (until != "checked" or seen["all_checked"]):
                return seen
        raise AssertionError(f"never {until}: {seen}")

    def run(self, *prompts, until="all_terminal", **arguments):
        return self.wait(self.start(*prompts, **arguments), until)

    def task_run(self, task_id):
        return self.get(f"/v1/task-runs/{task_id}").raise_for_status().json()

    def await_task(self, task_id, field="finished_at", seconds=90):
        """The task run, once `field` is set."""
        give_up_at = time.monotonic() + seconds
        while not (task := self.task_run(task_id))[field]:
            assert time.monotonic() < give_up_at, f"no {field}: {task}"
            time.sleep(0.03)
        return task

    def await_running(self, group):
        for task_id in task_ids(group):
            self.await_task(task_id, "started_at")

    def run_task(self, prompt, **arguments):
        """One task, from its start to its ended task run."""
        return self.await_task(self.call("tasks.start", task_request(prompt, **arguments))["id"])

    def log(self, task_id):
        text, offset = "", 0
        while (page := self.get(f"/v1/task-runs/{task_id}/log", offset=offset).raise_for_status().json())["text"]:
            text, offset = text + page["text"], page["next_offset"]
        return text

    def events(self):
        return self.get("/v1/events").raise_for_status().json()["events"]
