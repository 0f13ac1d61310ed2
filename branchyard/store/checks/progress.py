"""Takes a start's checks as far as they can go: records each verdict that is due, and plans the next runs.

The order is the checks of each result as it completes; then, once all have their verdicts, cross-checks, scores
and the judge. A task that is `comparing` keeps its slot for those.
"""

from collections.abc import Mapping

from psycopg.types.json import Jsonb

from branchyard.evidence import agreement, cross_checks, judge, scores, verdicts
from branchyard.evidence.contest import Contest, Entrant, RunKey
from branchyard.store.checks import runs
from branchyard.store.db.locks import LockedSeat
from branchyard.store.db.notifications import SPARES_CAN_WAIT, WORKFLOW_NEEDED, reached
from branchyard.store.db.session import Session
from branchyard.store.db.tables.tasks import TaskRun
from branchyard.store.sandboxes import binding

STORED = {"checks", "checks_pending", "comparing", "evidence"}


async def advance(tx: Session, seat: LockedSeat, task: TaskRun) -> Contest:
    """Call it after any ending of a task or a check run of `task`'s start."""
    contest = await runs.contest_of(tx, seat, task)
    before = [each.model_dump(include=STORED) for each in contest.entrants]
    evidence_before = contest.evidence.model_dump()
    progress = _Progress(tx, task, contest)
    for entrant in contest.completed:
        await progress.record_verdicts(entrant)
    if all(each.finished_at for each in contest.entrants):
        tx.announce(reached(task.start_id, "all_terminal"))
        if not any(each.checks_pending for each in contest.entrants) and await progress.break_ties():
            for entrant in contest.entrants:
                entrant.comparing = False
            # A baseline's cleanup can wait for a lull, because the start that follows it takes over its slot.
            tx.announce(reached(task.start_id, "checked"))
            tx.announce(SPARES_CAN_WAIT if contest.request.checks_only else WORKFLOW_NEEDED)
    for entrant, stored in zip(contest.entrants, before, strict=True):
        if entrant.model_dump(include=STORED) != stored:
            await tx.run(
                "UPDATE task_runs SET checks = $2, checks_pending = $3, comparing = $4, evidence = $5 WHERE id = $1",
                *(entrant.id, Jsonb(entrant.checks), entrant.checks_pending, entrant.comparing),
                Jsonb(entrant.evidence),
            )
    if contest.evidence.model_dump() != evidence_before:
        await tx.run("UPDATE branch_groups SET evidence = $2 WHERE id = $1", task.start_id, Jsonb(contest.evidence))
    await binding.bind_to_checks(tx, seat, contest.next_runs())
    tx.announce(task.start_id)
    return contest


class _Progress:
    def __init__(self, tx: Session, task: TaskRun, contest: Contest) -> None:
        self._tx, self._start_id, self._contest = tx, task.start_id, contest

    async def record_verdicts(self, entrant: Entrant) -> None:
        contest = self._contest
        for position in range(len(entrant.checks), len(entrant.checks) + entrant.checks_pending):
            needed = verdicts.runs_for(contest, entrant, position)
            # Later checks are planned at once, but verdicts are recorded in order.
            if not await self._have_ended(needed, [entrant]) or position > len(entrant.checks):
                continue
            baseline, own_runs = contest.ended(RunKey("baseline", None, position)), [contest.runs[k] for k in needed]
            await runs.load_tests(self._tx, filter(None, [baseline, *own_runs]))
            entrant.checks.append(verdicts.verdict_of(contest, entrant, position))
            entrant.checks_pending -= 1
            if baseline and len(contest.evidence.baseline) == position:
                contest.evidence.baseline.append(verdicts.outcome_of(baseline, None))
            for run in own_runs:
                if baseline and baseline.has_report and run is not baseline:
                    await runs.store_failures(self._tx, run, baseline)

    async def break_ties(self) -> bool:
        """Plans the next cross-checks, score or judge run. True once nothing more is to run."""
        contest = self._contest
        slots = [each for each in contest.completed if each.comparing]
        if contest.evidence.telling_test_count is None:
            if not await self._have_ended(cross_checks.runs_for(contest), slots):
                return False
            await runs.load_tests(self._tx, contest.runs.values())
            cross_checks.tally(contest)
            agreement.record(contest)
        # Scores run one at a time.
        if any(not run.ended for run in contest.runs.values()):
            return False
        if key := scores.next_run(contest):
            return await self._have_ended({key: contest.check_seconds}, slots)
        scores.record(contest)
        if judge.candidates(contest):
            key = RunKey("judge", None)
            if not await self._have_ended({key: min(judge.SECONDS, contest.check_seconds)}, slots):
                return False
            if run := contest.ended(key):
                judge.record(contest, run)
        return True

    async def _have_ended(self, needed: Mapping[RunKey, float], slots: list[Entrant]) -> bool:
        """Plans each needed run that does not exist yet, and returns whether all have ended.

        A run is skipped if no task in `slots` can host it, which happens after a cancellation.
        """
        runs_now = self._contest.runs
        for key, seconds in needed.items():
            host = next((each for each in slots if key.subject in (None, each.id)), None)
            if host and key not in runs_now:
                runs_now[key] = await runs.add(self._tx, self._start_id, host.id, key, seconds)
        return all(runs_now[key].ended for key in needed if key in runs_now)
