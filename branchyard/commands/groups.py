"""The commands that list, compare, wait for, cancel and select."""

from typing import Annotated

import typer
from rich.text import Text

from branchyard.client.seat import Client
from branchyard.commands import options
from branchyard.commands.comparison import STATE_STYLES, short_id, show_comparison
from branchyard.commands.embedded_session import open_session
from branchyard.commands.output import cell, out, report, report_json, say, table
from branchyard.commands.progress import follow
from branchyard.commands.session import alternative_named, alternatives_named
from branchyard.contract.views import LIVE, AlternativeView, Comparison, GroupSummary

HANDOFF_WIDTH = 60


def list_groups(
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to show.")] = 20,
    as_json: options.Json = False,
) -> None:
    """List your groups, newest first."""
    groups = [group for _, group in open_session().groups(limit)]
    if as_json:
        report_json({"branches": groups})
    elif not groups:
        report("No groups yet. Start one with `branchyard run`.")
    else:
        listing = table("group", "started", "states", "selected", "handoff")
        for column in listing.columns[:2]:
            column.no_wrap = True
        for group in groups:
            handoff = cell(group.handoff_preview)
            handoff.truncate(HANDOFF_WIDTH, overflow="ellipsis")
            started = f"{group.created_at.astimezone():%b %d %H:%M}"
            listing.add_row(short_id(group.id), started, _states(group), cell(group.selected or ""), handoff)
        out.print(listing)


def compare(group: options.Group, as_json: options.Json = False) -> None:
    """Show a group's alternatives side by side."""
    show_comparison(*open_session().find_group(group), as_json)


def wait(
    group: options.Group,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Stop waiting after this long.")] = None,
    as_json: options.Json = False,
) -> None:
    """Follow a group until it has ended, then compare. Ctrl-C leaves it running."""
    seconds = options.seconds_in(timeout) if timeout else float("inf")
    client, comparison = open_session().find_group(group)
    comparison = follow(client, comparison, seconds)
    show_comparison(client, comparison, as_json)
    raise typer.Exit(exit_status(comparison))


def cancel(group: options.Group, name: options.NameOrAll = None, as_json: options.Json = False) -> None:
    """Cancel a group or one alternative. What has ended keeps its result."""
    client, comparison = open_session().find_group(group)
    alternatives = alternatives_named(comparison, name)
    if not any(map(_is_busy, alternatives)):
        say("Nothing to cancel: it has already ended.")
    show_comparison(client, cancel_alternatives(client, comparison, alternatives), as_json)


def select(group: options.Group, name: options.Name, as_json: options.Json = False) -> None:
    """Record which alternative you chose. This changes no file, and you can choose again."""
    client, comparison = open_session().find_group(group)
    show_comparison(client, client.select(comparison, alternative_named(comparison, name)), as_json)


def cancel_alternatives(client: Client, comparison: Comparison, alternatives: list[AlternativeView]) -> Comparison:
    for alternative in filter(_is_busy, alternatives):
        client.cancel(alternative.task_run_id)
    return client.compare(comparison.id)


def exit_status(comparison: Comparison) -> int:
    return 0 if comparison.all_checked and any(one.state == "completed" for one in comparison.alternatives) else 1


def _is_busy(alternative: AlternativeView) -> bool:
    return alternative.state in LIVE or alternative.checks_pending > 0


def _states(group: GroupSummary) -> Text:
    states = [alternative.state for alternative in group.alternatives]
    counted = (cell(f"{states.count(state)} {state}", STATE_STYLES.get(state, "")) for state in sorted(set(states)))
    return Text(", ").join(counted)
