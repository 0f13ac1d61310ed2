"""How this installation's objects are named, labelled and read."""

from collections.abc import Awaitable
from typing import Any
from uuid import UUID

from aiohttp import ClientResponse
from kubernetes.aio.client import ApiException

# An object as the API server sends it.
Manifest = dict[str, Any]

# The chart's NetworkPolicy selects sandboxes by this label.
SANDBOX_LABELS = {"app.kubernetes.io/name": "branchyard-sandbox"}
INSTALLATION_LABEL = "branchyard/installation"


def labels(installation_id: UUID) -> dict[str, str]:
    return {**SANDBOX_LABELS, INSTALLATION_LABEL: str(installation_id)}


def selector(installation_id: UUID) -> str:
    return f"{INSTALLATION_LABEL}={installation_id}"


def pod_name(sandbox_id: UUID) -> str:
    return f"sandbox-{sandbox_id}"


def sandbox_id_of(pod: Manifest) -> UUID | None:
    """None for a Pod that only carries our labels, such as a copy made by `kubectl debug`."""
    try:
        sandbox_id = UUID(pod["metadata"]["name"].removeprefix("sandbox-"))
    except ValueError:
        return None
    return sandbox_id if pod["metadata"]["name"] == pod_name(sandbox_id) else None


async def answer(call: Awaitable[ClientResponse], *harmless: int) -> Manifest:
    """A call's plain JSON, which costs far less than the client's models. Empty for a `harmless` status."""
    async with await call as response:
        if response.status in harmless:
            return {}
        if response.ok:
            manifest: Manifest = await response.json()
            return manifest
        is_status = response.content_type == "application/json"
        status = await response.json() if is_status else {"message": await response.text()}
    raise ApiException(response.status, status.get("reason"), body=status.get("message", ""))
