"""`branchyard mcp`: the tools for a person's own agent."""

from branchyard.commands import options
from branchyard.commands.embedded_session import open_session
from branchyard.commands.person_tools import PersonTools
from branchyard.commands.session import SeatChoice


def mcp(
    seat: options.Seat = None,
    harness: options.Harness = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
) -> None:
    """Serve the tools to your own agent over MCP, on standard input and output."""
    # The SDK takes longer to load than most commands take to finish.
    from branchyard.mcp_server import serve_tools

    tools = PersonTools(open_session(), SeatChoice(seat, harness, model, base_url))
    serve_tools(tools.call, tools.offered())
