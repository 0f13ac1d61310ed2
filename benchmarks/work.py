"""The work that Branchyard and every baseline do."""

SCRIPTS = [
    "seq 1 100 | tail -n 1",
    "echo $((10 * 10))",
    "printf '%s\\n' 7 100 42 | sort -n | tail -n 1",
    "expr 99 + 1",
]
OUTPUTS = ["100\n"] * 4
