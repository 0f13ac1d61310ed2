"""The life of one task run."""

from temporalio import workflow

from branchyard.signatures import CREATE_SANDBOX, REMOVE_SANDBOX, WATCH_SANDBOX, Outcome, Task, Watch
from workflows.steps import PATIENT, QUICK, see_through


@workflow.defn
class TaskRun:
    @workflow.run
    async def run(self, task: Task) -> Outcome:
        return await see_through(self._until_cleaned(task), [task.id])

    async def _until_cleaned(self, task: Task) -> Outcome:
        """One round for the work, one for each check, and one for each sandbox lost before it claimed."""
        while True:
            # A local activity: creating is brief, and without a spare the caller is waiting for it.
            if watch := await workflow.execute_local_activity(CREATE_SANDBOX, task.id, result_type=Watch, **QUICK):
                await self._watch_until_deadline(watch)
            outcome: Outcome | None = await workflow.execute_activity(
                REMOVE_SANDBOX, task.id, result_type=Outcome, **PATIENT
            )
            if outcome:
                return outcome

    async def _watch_until_deadline(self, watch: Watch) -> None:
        """The timer only wakes the workflow. The next step ends the task, if Postgres's clock agrees."""
        watching = workflow.start_activity(WATCH_SANDBOX, watch.sandbox_id, **PATIENT)
        try:
            await workflow.wait_condition(watching.done, timeout=watch.seconds_left, timeout_summary="deadline")
        except TimeoutError:
            watching.cancel()
