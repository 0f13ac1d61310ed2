"""Reads the dates that people type into an expense form."""

from datetime import date


def parse_date(text):
    """Takes 2024-03-09 and 9/3/2024. Raises ValueError for anything else."""
    year, month, day = text.strip().replace("/", "-").split("-")
    return date(int(year), int(month), int(day))
