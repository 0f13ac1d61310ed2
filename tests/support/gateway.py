"""Calls the gateway as a parent or as a worker does."""

import threading
from dataclasses import dataclass

import httpx

from tests.support.stack import eventually

PROVIDER_KEY = "sk-provider/9f2c41d07be35a68"
ROUTES = {"chat": "chat/completions", "responses": "responses", "messages": "messages"}
# A worker that lends its key to the test, and stays.
LEND_KEY = 'echo "$OPENAI_API_KEY$ANTHROPIC_API_KEY"; sleep 600'


def request(api="chat", tokens=100, **fields):
    if api == "responses":
        return {"model": "mine", "input": "Hello", "max_output_tokens": tokens, **fields}
    return {"model": "mine", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": tokens, **fields}


@dataclass
class Gateway:
    key: str
    url: str = "http://sandbox"
    socket: str | None = None

    def client(self):
        return httpx.Client(
            base_url=f"{self.url}/gateway/v1",
            headers={"Authorization": f"Bearer {self.key}"},
            transport=httpx.HTTPTransport(uds=self.socket, verify=False, limits=httpx.Limits()),
            trust_env=False,
            timeout=120,
        )

    def post(self, api="chat", tokens=100, **fields):
        with self.client() as client:
            return client.post(ROUTES[api], json=request(api, tokens, **fields))


def as_parent(seat, api):
    return Gateway(seat.turn["gateway_key"], api.url)


def as_worker(seat, task_id, api):
    key = eventually(lambda: seat.log(task_id).strip())
    return Gateway(key, socket=api.environment["BRANCHYARD_SANDBOX_LISTEN"].removeprefix("unix:"))


def model_seat(stack, provider, api="chat", *, organization=None, budgets=None, **settings):
    key_file = stack.folder / "provider-key"
    if not key_file.exists():
        key_file.write_text(PROVIDER_KEY + "\n")
    model = provider.model("anthropic" if api == "messages" else "openai", api_key_file=str(key_file))
    organization = organization or stack.new_organization(model_budgets=budgets or {})
    return stack.new_seat(organization=organization, **{"model": model, **settings})


def budget_report(seat):
    return seat.get("/v1/model-budgets").raise_for_status().json()


def charged(seat):
    """The organisation's, the seat's and the execution's counters."""
    return tuple(budget_report(seat)["charged"].values())


class Gate(threading.Event):
    """Holds replies open until its block ends, also when the block fails."""

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.set()
