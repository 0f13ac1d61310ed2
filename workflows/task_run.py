"""The life of one task run."""

from temporalio import workflow

from branchyard.signatures import CREATE_SANDBOX, REMOVE_SANDBOX, WATCH_SANDBOX, Outcome, Task, Watch
from workflows.steps import PATIENT, QUICK, see_through

# A local activity costs Temporal next to nothing but cannot outlast its worker, so it suits brief steps.
# Work that ends within this time needs no other kind.
BRIEF_SECONDS = 1


@workflow.defn
class TaskRun:
    @workflow.run
    async def run(self, task: Task) -> Outcome:
        return await see_through(self._until_cleaned(task), [task.id])

    async def _until_cleaned(self, task: Task) -> Outcome:
        """One round for the work, one for each check, and one for each sandbox lost before it claimed."""
        while True:
            if watch := await workflow.execute_local_activity(CREATE_SANDBOX, task.id, result_type=Watch, **QUICK):
                await self._watch_until_deadline(watch)
            outcome: Outcome | None = await workflow.execute_local_activity(
                REMOVE_SANDBOX, task.id, result_type=Outcome, **QUICK
            )
            if outcome:
                return outcome

    async def _watch_until_deadline(self, watch: Watch) -> None:
        """The timer only wakes the workflow. The next step ends the task, if Postgres's clock agrees."""
        briefly = Watch(watch.sandbox_id, min(watch.seconds, BRIEF_SECONDS))
        if await workflow.execute_local_activity(WATCH_SANDBOX, briefly, **QUICK) or briefly == watch:
            return
        watching = workflow.start_activity(WATCH_SANDBOX, watch, **PATIENT)
        try:
            await workflow.wait_condition(
                watching.done, timeout=watch.seconds - briefly.seconds, timeout_summary="deadline"
            )
        except TimeoutError:
            watching.cancel()
