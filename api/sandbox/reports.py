"""What a runner may send. Nothing in a sandbox is trusted, so every limit is checked again here."""

from typing import Annotated, Literal

from pydantic import Field

from branchyard.contract.arguments import FILE_COUNT, TextFile
from branchyard.contract.changes import Changes
from branchyard.contract.evidence import Work
from branchyard.contract.values.fields import KIB, Input, text
from branchyard.errors import Invalid
from branchyard.evidence.traits import Traits
from branchyard.runner.protocol import ARTIFACT_BYTES, ERROR_BYTES, LOG_CHUNK_BYTES, OUTPUT_BYTES
from branchyard.store.tasks.endings import CheckEnding, Ending

Reason = Annotated[str, Field(pattern=r"^[a-z_]{1,40}$")]
Output = Annotated[str, text(OUTPUT_BYTES, blank=True)]


class ReceivedClaim(Input):
    outlook: bool = False
    helps_renames: bool = False


class ReceivedLogChunk(Input):
    offset: int = Field(ge=0)
    text: Annotated[str, text(LOG_CHUNK_BYTES, blank=True)]


class ReceivedReport(Input):
    state: Literal["completed", "failed", "timed_out"]
    reason: Reason | None = None
    exit_code: Annotated[int, Field(ge=1, le=255)] | None = None
    output: Output
    error: Annotated[str, text(ERROR_BYTES, blank=True)]
    artifacts: list[TextFile] = Field(max_length=FILE_COUNT)
    changes: Changes | None = None
    log: ReceivedLogChunk | None = None

    def check_artifacts(self, requested: list[str]) -> None:
        paths = [artifact.path for artifact in self.artifacts]
        if len(set(paths)) < len(paths) or not set(paths) <= set(requested):
            raise Invalid("artifacts: only the requested paths may come back, each once")
        if self.state == "completed" and len(paths) < len(requested):
            raise Invalid("artifacts: a completed task brings back every requested path")
        if sum(len(artifact.content.encode()) for artifact in self.artifacts) > ARTIFACT_BYTES:
            raise Invalid(f"artifacts: over the limit of {ARTIFACT_BYTES} bytes together")

    def ending(self, work: Work | None, traits: Traits) -> Ending:
        return Ending(
            self.state,
            self.reason,
            self.error,
            self.output,
            self.artifacts,
            self.changes,
            self.exit_code,
            work=work,
            traits=traits,
        )


class ReceivedCheckReport(Input):
    exit_code: Annotated[int, Field(ge=-255, le=255)] | None = None
    reason: Reason | None = None
    output: Output
    seconds: float = Field(ge=0, le=10**7)
    restored: list[Annotated[str, text(4 * KIB)]] = Field([], max_length=FILE_COUNT)
    report_promised: bool = False
    log: ReceivedLogChunk | None = None

    def ending(self) -> CheckEnding:
        return CheckEnding(**self.model_dump(exclude={"log"}))
