"""Several lists of patterns, matched by one git process, each give what they would in a project's .gitignore."""

import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from branchyard.runner.git.patterns import matching

names = st.sampled_from([b"a", b"0", b"b.py", b":(top)", b"lists", b".gitignore"])
paths = st.sets(st.lists(names, min_size=1, max_size=3).map(b"/".join), min_size=1, max_size=6)
patterns = st.lists(st.sampled_from(["a", "/a", "0/", "*", "**", "*.py", "!b.py", "a/**", "**/0/a", "/*/"]), max_size=3)


def by_git(paths, patterns):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
        Path(folder, ".git/info/exclude").write_text("\n".join(patterns))
        check = ["git", "-c", "core.excludesFile=", "check-ignore", "--no-index", "-z", "--stdin"]
        names = b"".join(b"./%s\0" % path for path in paths)
        answer = subprocess.run(check, cwd=folder, input=names, capture_output=True).stdout
        return {name[2:] for name in answer.split(b"\0")[:-1]}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(paths, st.lists(patterns, min_size=1, max_size=3))
def test_each_list_covers_what_it_would_alone(paths, lists):
    with tempfile.TemporaryDirectory() as scratch:
        assert matching(scratch, paths, *lists) == [by_git(paths, each) for each in lists]
