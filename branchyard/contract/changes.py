"""What a worker changed in a snapshot."""

from pydantic import Field

from branchyard.contract.fields import Input, Sha256


class ChangeSummary(Input):
    """The part that a comparison shows."""

    patch_sha256: Sha256
    files_changed: int = Field(ge=0)
    lines_added: int = Field(ge=0)
    lines_removed: int = Field(ge=0)
    protected_touched: int = Field(ge=0)


class Changes(ChangeSummary):
    """The part that a result holds, and that its digest covers."""
