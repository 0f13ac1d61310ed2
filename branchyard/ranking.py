"""Advice on which alternative to choose. Selection stays explicit."""

from typing import TypeVar

from branchyard.contract.views import AlternativeView, Comparison

Compared = TypeVar("Compared", bound=Comparison)


def rank(comparison: Compared) -> Compared:
    """Rank the completed alternatives, once there are verdicts or changes to tell them apart by."""
    completed = [each for each in comparison.alternatives if each.state == "completed"]
    if comparison.all_checked and any(each.checks or each.changes for each in completed):
        for place, alternative in enumerate(sorted(completed, key=_merit), 1):
            alternative.rank = place
    return comparison


def _merit(alternative: AlternativeView) -> tuple[int, int, int]:
    changes = alternative.changes
    return (
        sum(not verdict.passed for verdict in alternative.checks),
        changes.lines_added + changes.lines_removed if changes else 0,
        alternative.input_tokens + alternative.output_tokens,
    )
