"""The examples in the docs run as they stand."""

import re
import subprocess

from tests.support.person import REPOSITORY


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)


def test_the_shell_examples(person):
    script = "".join(examples("commands.md", "sh") + examples("clients.md", "sh"))
    variables = person.variables | {"PATH": f"{person.programs}:{person.variables['PATH']}"}
    output = subprocess.check_output(["sh", "-ec", script], cwd=person.folder, env=variables, text=True)
    assert "Selected: seq" in output
    assert '"max_workers": 8' in output


def test_the_python_example(person):
    [program] = examples("clients.md", "python")
    ran = person.run("seat", "run", "--seat=shell", "--", person.programs / "python", "-c", program)
    assert ran.stdout == "selected numeric\n"
