"""What a spare is told to expect, so that it can use its wait. The guess is that its seat goes on as of late."""

from api.context import Context
from branchyard.runner.messages import Outlook
from branchyard.store.checkouts.cache import copy_bytes
from branchyard.store.sandboxes import claims, sandboxes
from branchyard.store.sandboxes.claims import Runner
from branchyard.store.sandboxes.spares import spare_mib
from branchyard.store.seats import seats


async def outlook_for(context: Context, runner: Runner) -> Outlook | None:
    """None if the seat's recent tasks had no snapshot, or if the sandbox has claimed a task."""
    async with context.database.session() as session:
        if not (snapshot := await claims.likely_snapshot(session, runner)):
            return None
        # Most jails get an overlay in a moment, and a laptop's spares have too little memory for copies.
        if context.settings.runtime == "bubblewrap":
            return Outlook(snapshot=snapshot.sha256, copy=False)
        seat = (await seats.get_seat(session, snapshot.seat_id)).settings
        sandbox = await sandboxes.read_sandbox(session, runner.sandbox_id)
    held_mib = spare_mib(seat, for_checks=bool(sandbox and sandbox.for_checks))
    share_mib = context.settings.spare_memory_mib / max(context.settings.max_spares, 1)
    room_mib = min(share_mib - held_mib, seat.resources.disk_mib, seat.resources.memory_mib / 2)
    return Outlook(snapshot=snapshot.sha256, copy=copy_bytes(snapshot) <= room_mib * 2**20)
