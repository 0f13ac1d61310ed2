"""Creates, watches and removes Pods."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from uuid import UUID

from aiohttp import ClientError
from kubernetes.aio.client import ApiException, CoreV1Api, V1DeleteOptions, V1Pod, V1Preconditions

from activities.kubernetes.api_address import ApiAddress
from activities.kubernetes.network_policy import network_policy
from activities.kubernetes.objects import INSTALLATION_LABEL, Manifest, answer, pod_name, selector
from activities.kubernetes.pod import PodTemplate
from activities.kubernetes.problems import DELETED, NO_FOLDERS, delay_of, problem_of, refusal_of, seconds_starting
from activities.kubernetes.runner_files import RunnerFiles
from activities.kubernetes.shared_watch import SharedWatch
from activities.kubernetes.standing_objects import StandingObjects
from activities.runtime import CannotCreate, Runtime, SandboxProblem, SandboxSpec
from branchyard.cluster import REQUEST_SECONDS, closed_port, open_cluster, sandbox_url
from branchyard.errors import Invalid, Unavailable
from branchyard.settings import Settings

# How long to wait for the shared watch to show a Pod that is known to exist, before asking again.
WATCH_LAG_SECONDS = 2
# If a node has not started a Pod after this long, read the Pod's events for the cause, and repeat at this interval.
SLOW_START_SECONDS = 5


@asynccontextmanager
async def open_runtime(settings: Settings, installation_id: UUID) -> AsyncIterator[Runtime]:
    if not (settings.namespace and settings.image):
        raise Invalid("the kubernetes runtime needs BRANCHYARD_NAMESPACE and BRANCHYARD_IMAGE")
    api = ApiAddress(sandbox_url(settings))
    runner = RunnerFiles(installation_id)
    template = PodTemplate(
        installation_id=installation_id,
        default_image=settings.image,
        api=api,
        closed_port=closed_port(settings),
        has_dns=settings.allow_dns or settings.allow_open_network,
        annotations=settings.pod_annotations,
        runner_volume=runner.volume_source,
        request_share=settings.pod_request_share,
    )
    policy = partial(network_policy, installation_id, api, allow_dns=settings.allow_dns)
    async with open_cluster() as cluster:
        core = CoreV1Api(cluster)
        watch = SharedWatch(core, settings.namespace, selector(installation_id))
        standing = StandingObjects(cluster, watch, runner, api, policy if settings.create_network_policy else None)
        try:
            await standing.ensure()
        except (ApiException, ClientError, TimeoutError) as error:
            cause = error.body if isinstance(error, ApiException) else repr(error)
            raise Unavailable(f"cannot prepare the Kubernetes namespace {settings.namespace}: {cause}") from error
        background = [asyncio.create_task(watch.run()), asyncio.create_task(standing.run())]
        try:
            yield KubernetesRuntime(core, template, watch, standing)
        finally:
            for task in background:
                task.cancel()
            await asyncio.wait(background)


class KubernetesRuntime:
    def __init__(self, core: CoreV1Api, template: PodTemplate, watch: SharedWatch, standing: StandingObjects) -> None:
        self._core, self._namespace = core, watch.namespace
        self._template, self._watch, self._standing = template, watch, standing

    async def create(self, spec: SandboxSpec) -> str:
        if spec.settings.folders:
            raise CannotCreate(NO_FOLDERS)
        await self._standing.ensure_runner_if_unused()
        body = V1Pod.model_validate(self._template.pod(spec))
        try:
            pod = await answer(
                self._core.create_namespaced_pod_without_preload_content(
                    self._namespace, body, _request_timeout=REQUEST_SECONDS
                )
            )
        except ApiException as error:
            # Kubernetes checks the quota before the name, so under a full quota a repeated create gets 403, not 409.
            existing = await self._read(spec.id)
            if not existing:
                if problem := refusal_of(error):
                    raise CannotCreate(problem) from error
                raise
            pod = existing
        return str(pod["metadata"]["uid"])

    async def watch(self, sandbox_id: UUID, known: SandboxProblem | None) -> SandboxProblem | None:
        with self._watch.changes(sandbox_id) as changed:
            while True:
                changed.clear()
                starting = None
                if pod := await self._find(sandbox_id):
                    problem, starting = problem_of(pod), seconds_starting(pod)
                    if problem is None and starting is not None and starting >= SLOW_START_SECONDS:
                        problem = delay_of(await self._events_of(pod))
                else:
                    departure = self._watch.departures.get(sandbox_id)
                    problem = departure.problem if departure else DELETED
                if problem != known:
                    return problem
                await self._next_change(sandbox_id, changed, None if starting is None else SLOW_START_SECONDS)

    async def remove(self, sandbox_id: UUID) -> None:
        with self._watch.changes(sandbox_id) as changed:
            # The delete is never forced, so the Pod stays listed until its processes have really ended or its node
            # is deleted.
            while pod := await self._find(sandbox_id):
                if "deletionTimestamp" not in pod["metadata"]:
                    await self._delete(pod)
                await self._next_change(sandbox_id, changed)
                changed.clear()
        # If someone else force-deleted the Pod, its processes may still be running for a few seconds.
        departure = self._watch.departures.get(sandbox_id)
        stopped_by = departure.stopped_by if departure else self._watch.unseen_stopped_by
        await asyncio.sleep(stopped_by - time.monotonic())

    async def survey(self) -> dict[UUID, SandboxProblem | None]:
        pods, _ = await self._watch.list()
        return {sandbox_id: problem_of(pod) for sandbox_id, pod in pods.items()}

    async def _find(self, sandbox_id: UUID) -> Manifest | None:
        """The watch may not have seen a new Pod yet, so only the API server can say that there is none."""
        return self._watch.pods.get(sandbox_id) or await self._read(sandbox_id) or self._watch.pods.get(sandbox_id)

    async def _next_change(self, sandbox_id: UUID, changed: asyncio.Event, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds if sandbox_id in self._watch.pods else WATCH_LAG_SECONDS):
                await changed.wait()

    async def _events_of(self, pod: Manifest) -> list[Manifest]:
        """Why a Pod is stuck in ContainerCreating is written only in its events. Empty if we may not list them."""
        listing = self._core.list_namespaced_event_without_preload_content(
            self._namespace,
            field_selector=f"involvedObject.uid={pod['metadata']['uid']}",
            _request_timeout=REQUEST_SECONDS,
        )
        return (await answer(listing, HTTPStatus.FORBIDDEN)).get("items") or []

    async def _read(self, sandbox_id: UUID) -> Manifest | None:
        reading = self._core.read_namespaced_pod_without_preload_content(
            pod_name(sandbox_id), self._namespace, _request_timeout=REQUEST_SECONDS
        )
        pod = await answer(reading, HTTPStatus.NOT_FOUND)
        owner = pod.get("metadata", {}).get("labels", {}).get(INSTALLATION_LABEL)
        return pod if owner == str(self._template.installation_id) else None

    async def _delete(self, pod: Manifest) -> None:
        only_this_pod = V1DeleteOptions(preconditions=V1Preconditions(uid=pod["metadata"]["uid"]))
        deleting = self._core.delete_namespaced_pod_without_preload_content(
            pod["metadata"]["name"], self._namespace, body=only_this_pod, _request_timeout=REQUEST_SECONDS
        )
        await answer(deleting, HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)
