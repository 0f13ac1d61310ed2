"""What a sandbox is told when it claims: its own task, or one check run of its result."""

from api.context import Context
from api.sandbox.surroundings import network_plan, setup_plan, words_for_agent
from branchyard.contract.arguments import StoredRequest
from branchyard.contract.briefing import briefing
from branchyard.evidence import judge
from branchyard.evidence.contest import CheckRun
from branchyard.harnesses.presets import Harness, harness_for, judge_for
from branchyard.runner.messages import Assignment, CheckPlan, ModelAccess
from branchyard.store.checks import runs
from branchyard.store.db.session import Session
from branchyard.store.sandboxes.claims import Binding
from branchyard.store.seats.keys import signed_key
from branchyard.store.tasks import tasks

ADD_A_TEST = (
    "\n\nAdd a test for what you change, beside the project's other tests. Test the behaviour that the task asks"
    " for through the public interface, so that the test would also pass on any other correct solution."
)


async def assignment_for(tx: Session, context: Context, binding: Binding) -> Assignment:
    settings, task = binding.seat.settings, binding.task
    request = await tasks.request_of(tx, task)
    run = await runs.current(tx, task.id) if binding.sandbox.role == "check" else None
    seconds_left = (binding.deadline - binding.seat.now).total_seconds()
    agent = settings.as_agent(task.agent)
    harness, prompt, model = harness_for(agent), request.prompt, agent.model
    # The judge is the seat's own model, in whichever alternative's slot it runs.
    if run and run.kind == "judge" and (model := settings.model):
        harness, prompt = judge_for(model), judge.prompt(await runs.contest_of(tx, binding.seat, task))
        # The judge gets its prompt and no files.
        request = StoredRequest.model_validate({"request_id": request.request_id})
    elif run:
        score = request.score if run.kind.endswith("score") else None
        harness, model = Harness(["sh", "-c", score.command if score else request.checks[run.position]]), None
    elif request.setup_only:
        model = None
    elif harness.apis and task.name and request.snapshot and request.checks and request.cross_check:
        prompt += ADD_A_TEST
    if harness.apis and not run:
        prompt += words_for_agent(request)
    key = signed_key(context.database.installation, "task", binding.sandbox.id)
    return Assignment(
        seconds_left=seconds_left,
        command=harness.command,
        environment=harness.environment | settings.environment,
        handoff=briefing(request.task, request.context),
        prompt=prompt,
        input_files=request.input_texts,
        artifact_paths=request.artifact_paths,
        model=ModelAccess(api=model.api, name=model.name, key=key) if model else None,
        snapshot=request.snapshot,
        overlay=None,
        folder=request.folder,
        origin=request.origin.model_dump(exclude={"project", "original"}) if request.origin else {},
        history=None,
        network=network_plan(context.settings, binding, request),
        setup=await setup_plan(tx, binding, request),
        check=await _plan(tx, binding, request, run) if run else None,
    )


async def _plan(tx: Session, binding: Binding, request: StoredRequest, run: CheckRun) -> CheckPlan:
    tries_result = run.key.subject is not None
    artifacts, traits, patch = await tasks.result_for_checks(tx, binding.task)
    restored = traits.test_artifacts if tries_result and run.kind != "own_tests" else []
    left_out = {*traits.protected_artifacts, *restored}
    patches = {"result": tries_result and binding.task.changes, "sibling": run.lender_id, "original": request.original}
    return CheckPlan(
        kind=run.kind,
        seconds=run.seconds_allowed,
        protect=request.protect_from_top,
        junit=request.junit,
        patches=[name for name, wanted in patches.items() if wanted],
        result_patch=patch.decode("latin-1") if patch is not None and tries_result else None,
        artifacts=[file for file in artifacts if tries_result and file["path"] not in left_out],
        restored=restored,
    )
