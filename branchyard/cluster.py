"""The connection to Kubernetes, and what the API and the worker agree on about Pods."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kubernetes.aio import client, config

from branchyard.settings import Settings

# A sandbox's token is good for this audience alone, so Kubernetes's own API refuses it.
AUDIENCE = "branchyard-sandbox"
REQUEST_SECONDS = 20.0


@asynccontextmanager
async def open_cluster() -> AsyncIterator[client.ApiClient]:
    """The cluster of KUBECONFIG, or else the one this process runs in; never one that was not named."""
    configuration = client.Configuration()
    refreshing = None
    if path := os.environ.get("KUBECONFIG"):
        loader = await config.load_kube_config(path, client_configuration=configuration, persist_config=False)
        refreshing = asyncio.create_task(config.refresh_token(loader, configuration))
    elif "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config(configuration)
    else:
        raise config.ConfigException("The kubernetes runtime needs a cluster: set KUBECONFIG to its file.")
    try:
        async with client.ApiClient(configuration) as cluster:
            yield cluster
    finally:
        if refreshing:
            refreshing.cancel()


def closed_port(settings: Settings) -> int | None:
    """The port that a sandbox must fail to reach. By default it follows the sandbox port."""
    if settings.allow_open_network:
        return None
    return settings.closed_port or int(settings.sandbox_listen.rpartition(":")[2]) + 1
