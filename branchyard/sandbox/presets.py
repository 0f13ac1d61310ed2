"""python presets.py FORMAT PROGRAM [ARGUMENT]...

Runs an agent program as a harness: the task goes in, the final message comes out on standard output, and a
readable transcript on standard error. In an argument, ${TASK} is the task and ${NAME} a variable.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template
from typing import IO, Any

TOOL_TEXT_CHARACTERS = 4000


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def plain(command: list[str], task: IO[bytes]) -> int:
    """For a program that already writes as a harness should."""
    return subprocess.call(command, stdin=task)


def claude_events(command: list[str], task: IO[bytes]) -> int:
    with subprocess.Popen(command, stdin=task, stdout=subprocess.PIPE) as process:
        assert process.stdout
        for line in process.stdout:
            event = json.loads(line)
            if event["type"] in ("assistant", "user"):
                for text in filter(None, _texts(event["message"]["content"])):
                    log(text)
            elif event.get("subtype") == "api_retry":
                log(f"[asking again: {event.get('error')}]")
            elif event["type"] == "result":
                print(event.get("result") or "")
                for error in event.get("errors", []):
                    log(error)
    return process.returncode


def _texts(content: str | list[dict[str, Any]]) -> list[str]:
    if isinstance(content, str):
        return [content]
    texts = []
    for block in content:
        if block["type"] == "tool_use":
            arguments = block["input"].get("command") or json.dumps(block["input"], ensure_ascii=False)
            texts.append(f"{block['name']}: {arguments}"[:TOOL_TEXT_CHARACTERS])
        elif block["type"] == "tool_result":
            texts.append("\n".join(_texts(block.get("content", "")))[:TOOL_TEXT_CHARACTERS])
        else:
            texts.append(block.get("text", ""))
    return texts


def mini_trajectory(command: list[str], task: IO[bytes]) -> int:
    file = Path(tempfile.mkdtemp(), "trajectory.json")
    if status := subprocess.call([*command, f"--output={file}"], stdout=sys.stderr):
        return status
    trajectory = json.loads(file.read_bytes())
    ending = trajectory["info"]
    said = [step.get("content") for step in trajectory["messages"] if step.get("role") == "assistant"]
    print(ending["submission"] or next(filter(None, reversed(said)), ""))
    if ending["exit_status"] != "Submitted":
        log(f"mini-swe-agent stopped: {ending['exit_status']}")
        return 1
    return 0


def main(output_format: str, program: str, *arguments: str) -> int:
    if not shutil.which(program):
        log(f"{program} is not on the sandbox's PATH; install it in the seat's image")
        return 127
    files = (os.environ["BRANCHYARD_HANDOFF"], os.environ["BRANCHYARD_PROMPT"])
    text = b"\n\n".join(filter(None, (Path(file).read_bytes() for file in files)))
    # Codex does not install its apply_patch command in a home that lies inside the temporary folder.
    os.environ["TMPDIR"] = tempfile.mkdtemp()
    values = {**os.environ, "TASK": os.fsdecode(text)}
    command = [program, *(Template(argument).substitute(values) for argument in arguments)]
    run = {"plain": plain, "claude-events": claude_events, "mini-trajectory": mini_trajectory}[output_format]
    with tempfile.TemporaryFile() as task:
        task.write(text)
        task.seek(0)
        return run(command, task)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
