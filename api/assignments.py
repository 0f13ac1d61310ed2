"""What a sandbox is told when it claims: its own task, and nothing of a sibling's."""

from branchyard.harnesses import Harness, harness_for
from branchyard.sandbox.messages import Assignment, ModelAccess
from branchyard.store import tasks
from branchyard.store.claims import Binding
from branchyard.store.keys import signed_key
from branchyard.store.session import Session
from branchyard.store.tables.seats import Installation


async def assignment_for(tx: Session, installation: Installation, binding: Binding) -> Assignment:
    settings, task = binding.seat.settings, binding.task
    request = await tasks.request_of(tx, task)
    result = await tasks.result_of(tx, task) or {}
    seconds_left = (binding.deadline - binding.seat.now).total_seconds()
    checking = binding.sandbox.role == "check"
    model = None
    if checking:
        harness = Harness(["sh", "-c", request["checks"][len(task.checks)]])
        seconds_left = min(seconds_left, settings.check_seconds(request.get("check_timeout_seconds")))
    else:
        harness = harness_for(settings)
        if settings.model:
            key = signed_key(installation, "task", binding.sandbox.id)
            model = ModelAccess(api=settings.model.api, name=settings.model.name, key=key)
    return Assignment(
        kind="check" if checking else "work",
        seconds_left=seconds_left,
        command=harness.command,
        environment=harness.environment | settings.environment,
        handoff=request.get("handoff", ""),
        prompt=request["prompt"],
        input_files=request["input_files"],
        artifact_paths=request["artifact_paths"],
        model=model,
        snapshot=request.get("snapshot"),
        protect=request.get("protect", []),
        result_artifacts=result.get("artifacts", []),
        result_patch=task.changes["patch_sha256"] if task.changes else None,
    )
