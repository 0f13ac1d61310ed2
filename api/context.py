"""What every route of one API process shares."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from starlette.requests import HTTPConnection

from api.gateway.ledger import Ledger
from api.gateway.upstream import Connections
from api.http.limits import OpenBodies, OpenWaits, RequestRate, Share, Turns
from branchyard.settings import Settings
from branchyard.store.checkouts.mounting import OverlayMounts
from branchyard.store.db.database import Database
from branchyard.store.snapshots.histories import Histories

if TYPE_CHECKING:
    from api.sandbox.pod_identity import PodIdentity


@dataclass
class Context:
    settings: Settings
    database: Database
    admin_token: str | None
    pod_identity: "PodIdentity | None" = None
    # Set at shutdown, so that waiting callers are answered and ask another replica.
    closing: bool = False
    request_rate: RequestRate = field(init=False)
    open_waits: OpenWaits = field(init=False)
    database_turns: Turns = field(init=False)
    large_body_turns: Turns = field(default_factory=lambda: Turns(4))
    open_bodies: OpenBodies = field(default_factory=OpenBodies)
    open_uploads: Share = field(
        default_factory=lambda: Share(4, "4 uploads are open already; let one end first", "too_many_uploads")
    )
    uploading_bytes: int = 0
    overlays: OverlayMounts = field(init=False)
    histories: Histories = field(init=False)
    ledger: Ledger = field(init=False)
    providers: Connections = field(default_factory=Connections)

    def __post_init__(self) -> None:
        self.request_rate = RequestRate(self.settings.requests_per_second)
        self.open_waits = OpenWaits(self.settings.open_waits)
        self.database_turns = Turns(max(1, self.settings.database_connections // 2))
        self.overlays = OverlayMounts(self.database)
        self.histories = Histories(self.database)
        self.ledger = Ledger(self.database)


def context_of(request: HTTPConnection) -> Context:
    context: Context = request.app.state.context
    return context
