"""`branchyard run`: starts a group, follows it and prints the comparison."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

import typer

from branchyard.client.seat import Client
from branchyard.commands.cancel import cancel_alternatives
from branchyard.commands.common import options
from branchyard.commands.detached.showing import show_queued
from branchyard.commands.display.comparison import selected, short_id, show_comparison
from branchyard.commands.display.output import say
from branchyard.commands.display.progress import follow
from branchyard.commands.run import agents, judging, repository, setup
from branchyard.commands.run.preparation import ShownPreparation
from branchyard.commands.run.seat import ToolOptions, seat_for
from branchyard.commands.run.source import choose_source
from branchyard.commands.run.starting import start_when_free
from branchyard.commands.wait import exit_status
from branchyard.contract.arguments import StartGroup
from branchyard.contract.briefing import TASK_BYTES, split_task
from branchyard.contract.tools import BRANCHES_START
from branchyard.contract.values.fields import parse
from branchyard.contract.views import Comparison
from branchyard.errors import Conflict, Invalid
from branchyard.person.baselines import commands_of
from branchyard.person.embedded_session import open_session
from branchyard.person.follow_ups import context_for
from branchyard.person.preparation import needs_baseline, require_enough_slots
from branchyard.person.text_files import read_text
from branchyard.toolchains.layout import Layout

INTERRUPTED = 130
# What a further round takes from the one before, unless it is given.
INHERITED = ("checks", "protect", "junit", "check_timeout_seconds", "score", "setup", "network", "max_cost_usd")


def run(
    handoff: Annotated[str, typer.Argument(metavar="HANDOFF", help="The task, for every worker. - reads it in.")],
    tries: Annotated[
        list[str] | None,
        typer.Option(
            "--try", metavar="NAME=PROMPT", help="One approach; give two to four. NAME@AGENT=PROMPT names its agent."
        ),
    ] = None,
    attempts: Annotated[
        int | None,
        typer.Option(
            "-n", min=1, max=4, metavar="N", help="N built-in approaches (3), or N attempts at each --try or --agent."
        ),
    ] = None,
    files: Annotated[
        list[Path] | None, typer.Option("--file", metavar="PATH", help="A text file or a folder for each workspace.")
    ] = None,
    artifacts: Annotated[
        list[str] | None, typer.Option("--artifact", metavar="PATH", help="A file to bring back.")
    ] = None,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Work in this folder of a git repository, as it is on disk.")
    ] = None,
    history: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Add the last N commits, for git log, blame and bisect.")
    ] = None,
    earlier_group: Annotated[
        str | None, typer.Option("--from", metavar="GROUP", help="A further round, from that group's selected result.")
    ] = None,
    checks: judging.Checks = None,
    protect: judging.Protect = None,
    junit: judging.Junit = None,
    baseline: judging.Baseline = True,
    check_timeout: judging.CheckTimeout = None,
    cross_check: judging.CrossCheck = True,
    score: judging.ScoreCommand = None,
    minimize: judging.Minimize = False,
    maximize: judging.Maximize = False,
    score_runs: judging.ScoreRuns = None,
    first_pass: judging.FirstPass = False,
    judge: judging.Judge = False,
    setup_command: setup.Command = None,
    setup_again: setup.Afresh = False,
    network: setup.Network = None,
    folders: options.Folders = None,
    variables: options.Variables = None,
    find_tools: options.FindTools = True,
    trust: options.Trust = False,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 90s or 1h. 10m by default.")] = None,
    seat: options.Seat = None,
    racers: agents.Agents = None,
    harnesses: agents.Harnesses = None,
    models: agents.Models = None,
    max_cost: agents.MaxCost = None,
    base_url: options.BaseUrl = None,
    detach: Annotated[bool, typer.Option("--detach", help="Return at once, with the group's id.")] = False,
    as_json: options.Json = False,
) -> None:
    """Try several approaches to one task, and compare them. Ctrl-C cancels; a closed terminal does not."""
    if handoff == "-":
        handoff = read_text(Path("-"), TASK_BYTES)
    lineup = agents.Lineup(tries or [], attempts, racers or [])
    choice = lineup.seat_choice(seat, harnesses or [], models or [], base_url)
    source = choose_source(repo, files or [], earlier_group, history, choice, trust=trust)
    project = source.project
    arguments: dict[str, Any] = {
        "request_id": uuid4(),
        **split_task(handoff),
        "alternatives": lineup.alternatives(handoff),
        "input_files": source.input_files(),
        "artifact_paths": source.from_top(artifacts or []),
        "folder": source.folder,
        "timeout_seconds": options.seconds_in(timeout) if timeout else project.timeout,
        "checks": checks or project.checks,
        "protect": [*project.protect, *(protect or [])],
        "check_timeout_seconds": options.seconds_in(check_timeout) if check_timeout else None,
        "junit": junit or project.junit,
        "baseline": baseline,
        "score": judging.score_from(score, minimize, maximize, score_runs),
        "cross_check": cross_check,
        "first_pass": first_pass,
        "judge": judge,
        "max_cost_usd": max_cost,
        "setup": setup_command or project.setup,
        "network": [*project.network, *(network or [])],
    }
    if earlier := source.earlier:
        arguments |= {name: arguments[name] or earlier[1].request.get(name, arguments[name]) for name in INHERITED}
    # Validate before the services start, so that a mistake is reported at once.
    request = parse(StartGroup, arguments)
    setup.check_options(request, has_snapshot=bool(source.root or earlier), afresh=setup_again)
    if not earlier:
        judging.point_out_idle_patterns(request, source.root, source.files)
    if earlier and not seat:
        choice = lineup.seat_choice(earlier[0].seat().name, harnesses or [], models or [], base_url)
        if not (racers or harnesses or models or base_url) and (chosen := selected(earlier[1])):
            lineup = replace(lineup, usual_agent=chosen.agent)
        # That seat has the tools already, unless there is something new to run.
        find_tools = find_tools and bool(checks or score or setup_command)
    choice = replace(choice, needs_network=bool(request.setup or request.network))
    reading, layout = repository.begin_reading(source), source.layout()
    tools = ToolOptions(folders or [], variables or [], find_tools, not request.setup, not choice.needs_network)
    client = open_session().client_for(seat_for(choice, layout, project, commands_of(request), tools))
    seat_view = client.seat()
    if judge and not seat_view.model:
        raise Invalid("--judge needs a model, and this seat has none; add --model API:NAME")
    arguments |= repository.send(client, source, reading)
    if earlier:
        arguments["context"] = context_for(earlier[0], earlier[0].task(arguments["follows"]), handoff)
    arguments["alternatives"] = lineup.alternatives(handoff, seat_view)
    raise typer.Exit(carry_out(client, parse(StartGroup, arguments), layout, setup_again, detach, as_json))


def carry_out(
    client: Client, request: StartGroup, layout: Layout, setup_again: bool, detach: bool, as_json: bool
) -> int:
    if detach:
        _start_detached(client, request, layout, setup_again, as_json)
        return 0
    started: list[Comparison] = []

    def start() -> None:
        start_when_free(client, len(request.alternatives), lambda: started.append(client.call(BRANCHES_START, request)))

    try:
        with client.hold_lease():
            with client.execution():
                ShownPreparation(client, request, layout).then(start, setup_again=setup_again)
            say(f"Started group {short_id(started[0].id)}.", "dim")
            comparison = follow(client, started[0])
            if request.network:
                setup.tell_hosts(client, comparison)
    except KeyboardInterrupt:
        for group in started:
            say("Cancelling.")
            show_comparison(client, cancel_alternatives(client, group, group.alternatives), as_json)
        return INTERRUPTED
    show_comparison(client, comparison, as_json)
    return exit_status(comparison)


def _start_detached(client: Client, request: StartGroup, layout: Layout, setup_again: bool, as_json: bool) -> None:
    """Starts the group now if nothing has to come first. Otherwise a background process does the waiting."""
    seat = client.seat()
    # Where no tokens are at stake and no refusal depends on it, the server runs the baseline beside the checks.
    baseline_first = needs_baseline(request) and (seat.model or seat.agents or request.first_pass)
    if not (setup_again or baseline_first):
        try:
            show_comparison(client, client.call(BRANCHES_START, request), as_json)
            return
        except Conflict as conflict:
            if conflict.details.get("reason") not in ("slots_full", "setup_needed"):
                raise
    require_enough_slots(client, len(request.alternatives))
    from branchyard.commands.detached.background import start_in_background

    show_queued(start_in_background(client, request, layout, setup_again), as_json)
