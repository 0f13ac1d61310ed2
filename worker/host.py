"""Hosts the workflows and activities, with the dispatcher that starts them."""

import asyncio
import gc
import logging
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from activities.fleet import Fleet
from activities.spares import SpareActivities
from activities.tasks import TaskActivities
from branchyard.service import announce_readiness
from branchyard.store.sandboxes.spares import SparePolicy
from worker.dispatcher import Dispatcher
from workflows.branch_group import BranchGroup
from workflows.spares import Spares
from workflows.task_run import TaskRunWorkflow

log = logging.getLogger(__name__)

WORKFLOWS = [BranchGroup, TaskRunWorkflow, Spares]
# Every live task keeps one watch open, which costs no thread.
MOST_ACTIVITIES = 20_000
# A local activity also occupies its workflow task's slot, so both kinds of slot get this limit.
MOST_LOCAL_ACTIVITIES = 500


async def host(client: Client, fleet: Fleet, policy: SparePolicy, poll_seconds: float) -> None:
    """Runs until it is cancelled. Sandboxes go on running, and another worker resumes the activities."""
    task_queue = f"branchyard-{fleet.database.installation.id}"
    tasks = TaskActivities(fleet)
    worker = Worker(
        client,
        task_queue=task_queue,
        workflows=WORKFLOWS,
        activities=[
            *(tasks.create_sandbox, tasks.watch_sandbox, tasks.remove_sandbox, tasks.cancel_tasks),
            SpareActivities(fleet, policy).tend_spares,
        ],
        # The SDK's sandbox would import the workflows again for every run. The import rules and the
        # replay tests keep them deterministic instead.
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=MOST_ACTIVITIES,
        max_concurrent_local_activities=MOST_LOCAL_ACTIVITIES,
        max_concurrent_workflow_tasks=MOST_LOCAL_ACTIVITIES,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    )
    running = asyncio.create_task(worker.run())
    dispatching = asyncio.create_task(Dispatcher(fleet.database, client, task_queue, poll_seconds).run())
    gc.freeze()
    log.info("working on task queue %s", task_queue)
    announce_readiness()
    try:
        done, _ = await asyncio.wait([running, dispatching], return_when=asyncio.FIRST_COMPLETED)
        await done.pop()
    finally:
        dispatching.cancel()
        await worker.shutdown()
