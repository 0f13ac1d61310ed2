"""Installs the agent programs, Ollama and a small model into the user's cache. Needs npm.

python -m tests.real_agents.install
"""

import asyncio
import json
import shutil
import subprocess
import sys

import rattler
from platformdirs import user_cache_path

FOLDER = user_cache_path("branchyard") / "test-agents"
PROGRAM_FOLDERS = [FOLDER / "npm/node_modules/.bin", FOLDER / "python/bin"]
OLLAMA = FOLDER / "ollama/bin/ollama"
WEIGHTS = FOLDER / "weights"


def npm(place):
    packages = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.4"]
    # From version 12, npm runs a dependency's install script only if the project allows it.
    place.mkdir(parents=True)
    (place / "package.json").write_text(json.dumps({"allowScripts": {"@anthropic-ai/claude-code": True}}))
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", place, *packages], check=True)


def python(place):
    subprocess.run([sys.executable, "-m", "venv", place], check=True)
    # httpcore2 2.19.0 cannot connect with a time-out of over 24 days, which HF_HUB_ETAG_TIMEOUT may ask for.
    packages = ["mini-swe-agent==2.4.6", "huggingface-hub==2.10.0", "httpcore2==2.18.4"]
    subprocess.run([place / "bin/pip", "install", "--quiet", *packages], check=True)


def ollama(place):
    async def install():
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], ["ollama 0.24.* cpu*"], virtual_packages=machine)
        await rattler.install(records, place, show_progress=False)

    asyncio.run(install())


def weights(place):
    download = [FOLDER / "python/bin/hf", "download", "HuggingFaceTB/SmolLM2-135M-Instruct", "--local-dir", place]
    subprocess.run([*download, "--exclude", "onnx/*", "--exclude", "runs/*"], check=True)


if __name__ == "__main__":
    for step in (npm, python, ollama, weights):
        place = FOLDER / step.__name__
        if not (place / "installed").exists():
            print(f"Installing into {place}", file=sys.stderr)
            shutil.rmtree(place, ignore_errors=True)
            step(place)
            (place / "installed").touch()
