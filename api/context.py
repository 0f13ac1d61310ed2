"""What every route of one API process shares."""

from dataclasses import dataclass, field

from starlette.requests import HTTPConnection

from api.limits import OpenWaits, RequestRate
from branchyard.settings import Settings
from branchyard.store.database import Database


@dataclass
class Context:
    settings: Settings
    database: Database
    admin_token: str | None
    # Set at shutdown, so that waiting callers are answered and ask another replica.
    closing: bool = False
    request_rate: RequestRate = field(init=False)
    open_waits: OpenWaits = field(init=False)

    def __post_init__(self) -> None:
        self.request_rate = RequestRate(self.settings.requests_per_second)
        self.open_waits = OpenWaits(self.settings.open_waits)


def context_of(request: HTTPConnection) -> Context:
    context: Context = request.app.state.context
    return context
