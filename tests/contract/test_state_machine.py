"""Random sequences of calls, against a small model of the contract."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.support.runner import play
from tests.support.seat import choice, group_request, states, task_ids

SLOTS = 20
ANY = st.integers(0, 99)


def outcome(response):
    body = response.json() if response.content else {}
    content = body.get("content", body)
    return (
        content.get("details", {}).get("reason")
        if "conflict" in content.values()
        else (content.get("code") or content.get("error") or "ok")
    )


class Contract(RuleBasedStateMachine):
    def __init__(self, stack):
        super().__init__()
        self.stack, self.seat = stack, stack.new_seat(max_workers=SLOTS)
        self.lease, self.turn_open, self.created = "held", True, 0
        self.groups = []

    def pick(self, number):
        group = self.groups[number % len(self.groups)]
        return group, number // 7 % len(group["states"])

    def expect(self, response, *candidates):
        """The first refusal whose condition holds, in the contract's order."""
        expected = next((refusal for holds, refusal in [(self.lease != "held", "fenced"), *candidates] if holds), "ok")
        assert outcome(response) == expected
        return expected == "ok"

    def end_generation(self):
        self.turn_open = False
        for group in self.groups:
            group["states"] = ["cancelled" if state == "pending" else state for state in group["states"]]

    @rule(size=st.sampled_from([4, 4, 3, 2, 1]))
    def start(self, size):
        request = group_request(*"abcd"[:size])
        response = self.seat.tool("branches.start", request)
        busy = sum(len(group["states"]) for group in self.groups)
        if self.expect(
            response,
            (size < 2, "invalid"),
            (not self.turn_open, "fenced"),
            (self.created + size > 16, "execution_limit"),
            (busy + size > SLOTS, "slots_full"),
        ):
            self.created += size
            self.groups.append(
                {**response.json()["content"], "request": request, "states": ["pending"] * size, "chosen": []}
            )

    @precondition(lambda self: self.groups)
    @rule(number=ANY, changed=st.booleans())
    def retry(self, number, changed):
        group, _ = self.pick(number)
        response = self.seat.tool("branches.start", group["request"] | ({"handoff": "other"} if changed else {}))
        if self.expect(response, (changed, "payload_changed")):
            assert task_ids(response.json()["content"]) == task_ids(group)

    @precondition(lambda self: self.groups)
    @rule(number=ANY, state=st.sampled_from(["completed", "completed", "failed"]))
    def finish(self, number, state):
        group, position = self.pick(number)
        if group["states"][position] == "pending":
            play(self.stack, task_ids(group)[position], state=state, output=str(number))
            group["states"][position] = state

    @precondition(lambda self: self.groups)
    @rule(number=ANY)
    def cancel(self, number):
        group, position = self.pick(number)
        accepted = self.expect(self.seat.tool("tasks.cancel", {"id": task_ids(group)[position]}))
        if accepted and group["states"][position] == "pending":
            group["states"][position] = "cancelled"

    @precondition(lambda self: self.groups)
    @rule(number=ANY, fault=st.sampled_from([None, None, "revision", "digest"]), finish_first=st.booleans())
    def select(self, number, fault, finish_first):
        if finish_first:
            self.finish(number, "completed")
        group, position = self.pick(number)
        wrong = {
            "revision": {"expected_revision": len(group["chosen"])},
            "digest": {"expected_result_sha256": "0" * 64},
        }
        accepted = self.expect(
            self.seat.tool("branches.select", choice(self.seat.compare(group), position, **wrong.get(fault, {}))),
            (fault == "revision", "stale_revision"),
            (group["states"][position] != "completed", "invalid"),
            (fault == "digest", "wrong_digest"),
        )
        if accepted and group["chosen"][-1:] != [task_ids(group)[position]]:
            group["chosen"].append(task_ids(group)[position])

    @rule(action=st.sampled_from(["open", "open", "finish"]))
    def turn(self, action):
        response = self.seat.post("/v1/executions" + ("" if action == "open" else f"/{self.seat.execution}/finish"))
        if self.expect(response):
            self.turn_open = action == "open"
            if self.turn_open:
                self.seat.execution, self.created = response.json()["id"], 0

    @rule(action=st.sampled_from(["lapse", "renew", "release", "acquire", "acquire"]))
    def lease_changes(self, action):
        if action == "lapse":
            if self.lease == "held":
                self.stack.sql("UPDATE seats SET lease_expires_at = now() WHERE id = %s", self.seat.id)
                self.lease = "lapsed"
            return
        response = self.seat.post(f"/v1/lease/{action}")
        if self.lease == ("held" if action == "acquire" else "released"):
            assert outcome(response) == ("lease_held" if action == "acquire" else "fenced")
            return
        assert response.is_success
        self.lease = "released" if action == "release" else "held"
        if action != "renew":
            self.end_generation()
        if action == "acquire":
            self.seat.generation += 1
            assert response.json()["generation"] == self.seat.generation

    @invariant()
    def the_server_agrees(self):
        listed = self.seat.get("/v1/branches").json()["branches"][::-1]
        assert [(each["id"], states(each)) for each in listed] == [(each["id"], each["states"]) for each in self.groups]

    def teardown(self):
        for group in self.groups:
            stored = self.seat.get(f"/v1/branches/{group['id']}").json()
            assert [row["task_run_id"] for row in stored["history"]] == group["chosen"]
            assert stored["revision"] == 1 + len(group["chosen"])


def test_the_contract_holds_over_random_sequences(stack):
    run_state_machine_as_test(lambda: Contract(stack), settings=settings(max_examples=25, stateful_step_count=40))
