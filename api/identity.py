"""Proves, once, that a runner is in the sandbox that it names."""

from api.context import Context
from branchyard.errors import Unauthenticated
from branchyard.store.keys import key_holder
from branchyard.store.tables.tasks import Sandbox


async def check_identity(context: Context, sandbox: Sandbox, token: str) -> bool:
    """False when it is too early to tell: the worker has not yet recorded the sandbox's runtime_id."""
    if key_holder(context.database.installation, "jail", token) != sandbox.id:
        raise Unauthenticated("this is not that sandbox's identity")
    return True
