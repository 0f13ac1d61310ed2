"""Whatever the manual names exists, also in the examples that need a cluster, a browser or a real key."""

import re
import shlex

import pytest
from typer.main import get_command

from branchyard.commands.app import build_app
from branchyard.contract.office.seats import SeatSettings
from branchyard.contract.tools import TOOLS
from branchyard.settings import Settings
from tests.support.person import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code_in(page):
    text = page.read_text().replace("\\\n", " ")
    blocks = re.findall(r"```\w*\n(.*?)```", text, re.DOTALL)
    return [*"".join(blocks).splitlines(), *re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL))]


@each_page
def test_commands_and_options_exist(page):
    targets = re.findall(r"[\w-]+", " ".join(re.findall(r"^\.PHONY:(.*)", (REPOSITORY / "Makefile").read_text(), re.M)))
    for code in code_in(page):
        assert set(re.findall(r"(?:^|\s)make ([a-z-]+)", code)) <= set(targets), code
        for call in re.findall(r"(?:^|\$\(|\| )branchyard ([^|>&)]*)", code):
            command, words = get_command(build_app()), shlex.split(call.partition(" -- ")[0], comments=True)
            while words and words[0].islower() and hasattr(command, "commands") and words[0] != "--version":
                command = command.commands[words.pop(0)]
            known = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
            assert {word.partition("=")[0] for word in words if re.match(r"--?\w", word)} <= known, code


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("operations.md", [name.upper() for name in Settings.model_fields]),
        ("api.md", [*TOOLS, *SeatSettings.model_fields]),
    ],
)
def test_every_setting_and_tool_is_documented(page, names):
    text = (REPOSITORY / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
