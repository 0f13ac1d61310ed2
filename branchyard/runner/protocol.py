"""What the runner, the runtimes and the API agree on.

Every call carries the sandbox's id and the runner's nonce. The first claim also proves the sandbox's
identity and binds that nonce for good, so nothing else in the sandbox can ever report.

    POST /sandbox/claim              200 an Assignment, or an `outlook` if the call asks for one; 204 ask again
    POST /sandbox/log                a LogChunk; 204
    POST /sandbox/stop               200 stop the harness and report; 204 not yet, ask again
    POST /sandbox/finish             a Report, for work; 204
    POST /sandbox/verdict            a CheckReport, for a check; 204
    GET  /sandbox/snapshot           the task's snapshot, packed
    GET  /sandbox/snapshot/ID        before the claim, the one that the Outlook names
    GET  /sandbox/git-state          the old contents that its History names, packed
    POST /sandbox/patch              the work's changes as a git patch; 200 the `changes` of its Report
    POST /sandbox/patch?save=N       the same while the harness still works; an ending without a Report keeps the last
    GET  /sandbox/patch/NAME         for a check, one of its plan's patches
    POST /sandbox/setup              from a setup task: a line of JSON with its places, then the archive; 204
    POST /sandbox/setup/overlay      200 what setup left is now mounted; 204 download it
    GET  /sandbox/setup              that archive
    POST /sandbox/tests              a check's JUnit XML reports, with a NUL between them; 204

401 means that the sandbox is retired: exit. 5xx or no answer means: send the same call again.

A connection that begins with the line `PROXY ID NONCE STAGE` is one to the HTTP proxy instead. STAGE is setup or main.
"""

from __future__ import annotations

# Stands in for typing.TYPE_CHECKING. Importing typing would make every sandbox start a tenth slower.
TYPE_CHECKING = False

ID_HEADER = "X-Branchyard-Sandbox"
NONCE_HEADER = "X-Branchyard-Nonce"
CLAIM_WAIT_SECONDS = 50
GATEWAY_PATH = "/gateway"
PROXY_GREETING = "PROXY "
PROXY_REFUSAL_HEADER = "X-Branchyard-Refusal"

# The runner's environment, which a runtime sets.
ID_VARIABLE = "BRANCHYARD_SANDBOX_ID"
URL_VARIABLE = "BRANCHYARD_SANDBOX_URL"  # unix:PATH or http://HOST:PORT
IDENTITY_VARIABLE = "BRANCHYARD_IDENTITY"  # the bearer token of the first claim
IDENTITY_FILE_VARIABLE = "BRANCHYARD_IDENTITY_FILE"  # the same, in a file that may be rotated
LIFETIME_VARIABLE = "BRANCHYARD_LIFETIME_SECONDS"
PRELOAD_VARIABLE = "BRANCHYARD_PRELOAD"  # JSON: a harness command to start before there is a task
CLOSED_ADDRESS_VARIABLE = "BRANCHYARD_CLOSED_ADDRESS"  # HOST:PORT that must be out of reach before a claim
OPEN_NETWORK_EXIT_CODE = 78
# Limits that the runner enforces itself, where no cgroup does.
MEMORY_VARIABLE = "BRANCHYARD_MEMORY_MIB"
PROCESSES_VARIABLE = "BRANCHYARD_PROCESSES"
HELP_RENAMES_VARIABLE = "BRANCHYARD_HELP_RENAMES"  # set in an ordinary user's jails; see renames.py

# The only writable folders.
WORKSPACE = "/workspace"
SCRATCH = "/tmp"
HOME = f"{SCRATCH}/home"
HANDOFF_FILE = f"{SCRATCH}/task/handoff"
PROMPT_FILE = f"{SCRATCH}/task/prompt"
INSTRUCTIONS_FILE = f"{SCRATCH}/task/instructions"
# Where a harness whose standard error is a transcript says why it failed.
ERROR_FILE = f"{SCRATCH}/task/error"
# Where a jail sees the read-only lower layer of its overlay workspace: the snapshot's checkout.
SHARED_CHECKOUT = "/run/snapshot"
# An overlay puts the number of the layer into the bits of an inode number that are above these. The upper one is 0.
OVERLAY_INODE_MASK = 2**56 - 1
# Where it sees the lower layer of what the project's setup left.
SHARED_SETUP = f"{SCRATCH}/task/setup"
# This package, read-only and importable as `runner`, is in this folder.
RUNNER_FOLDER = "/opt/branchyard/lib"
# In an assignment's command, this stands for the runner's own interpreter.
RUNNER_PYTHON = "{python}"

OUTPUT_BYTES = 16 * 1024
ERROR_BYTES = 4 * 1024
ARTIFACT_BYTES = 256 * 1024
LOG_BYTES = 16 * 1024 * 1024
LOG_CHUNK_BYTES = 128 * 1024
SNAPSHOT_BYTES = 512 * 1024 * 1024
SETUP_BYTES = 1024 * 1024 * 1024  # compressed
SETUP_PLACES = 5000
PATCH_BYTES = 64 * 1024 * 1024
REPORTS_BYTES = 32 * 1024 * 1024

# What package managers print when they need a download and have been told to stay offline.
OFFLINE_MESSAGES = (
    *("ENOTCACHED", "ERR_PNPM_NO_OFFLINE", "Network access disabled by the environment", "disabled by GOPROXY=off"),
    *("you're using offline mode", "but --offline was specified", "in offline mode and the artifact"),
    *("Network connectivity is disabled", "network was disabled"),
)


def runner_command(python: str) -> list[str]:
    """What a runtime starts as PID 1."""
    start = f"import gc, sys; gc.disable(); sys.path.append({RUNNER_FOLDER!r}); from runner.main import main; main()"
    return [python, "-I", "-S", "-X", "utf8", "-c", start]


def gateway_environment(api: str, origin: str, key: str) -> dict[str, str]:
    """The variables from which each provider's SDK takes its base URL and key."""
    if api == "anthropic":
        return {"ANTHROPIC_BASE_URL": origin + GATEWAY_PATH, "ANTHROPIC_API_KEY": key}
    return {"OPENAI_BASE_URL": f"{origin}{GATEWAY_PATH}/v1", "OPENAI_API_KEY": key}
