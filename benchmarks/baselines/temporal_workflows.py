"""The workflows of the Temporal baselines."""

import asyncio
from datetime import timedelta

from temporalio import workflow


@workflow.defn
class Alternative:
    @workflow.run
    async def run(self, steps: list[str], task: dict) -> None:
        for step in steps:
            task = await workflow.execute_activity(step, task, start_to_close_timeout=timedelta(minutes=1))


@workflow.defn
class Group:
    @workflow.run
    async def run(self, steps: list[str], tasks: list[dict]) -> None:
        await asyncio.gather(*(workflow.execute_child_workflow(Alternative.run, args=[steps, task]) for task in tasks))
