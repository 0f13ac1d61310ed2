"""The official MCP client against both servers."""

import asyncio
import json
import re
from uuid import uuid4

import pytest
from mcp import Client, MCPError, StdioServerParameters

from branchyard.contract.tools import TOOLS
from tests.support.seat import choice, group_request, states, task_ids


def talk(person, command, conversation, **options):
    program, *words = command.split()
    server = StdioServerParameters(command=str(person.programs / program), args=words, env=person.variables)

    async def connected():
        async with Client(server, **options) as client:

            async def call(name, arguments, refused=False):
                result = await client.call_tool(name, arguments)
                assert result.is_error == refused, result
                return json.loads(result.content[0].text)

            return await conversation(client, call)

    return asyncio.run(connected())


async def start_to_select(client, call):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools.keys() >= {name.replace(".", "_") for name in TOOLS}
    for tool in tools.values():
        assert len(tool.description) < 2048
        assert not re.search(r"(branches|tasks)\.\w", tool.description)
        assert not re.search(r'"\$(ref|defs)"', json.dumps(tool.input_schema))
    assert tools["branches_start"].input_schema["properties"]["alternatives"]["items"]["required"] == ["name", "prompt"]

    request = group_request("echo one > out", "echo two > out", artifact_paths=["out"])
    started = await call("branches_start", request)
    assert (await call("branches_start", request))["id"] == started["id"]
    group = await call("branches_wait", {"id": started["id"]})
    assert states(group) == ["completed"] * 2
    assert (await call("tasks_get", {"id": task_ids(group)[1], "artifact_path": "out"}))["content"] == "two\n"
    assert (await call("branches_select", choice(group, 1)))["selection"]["task_run_id"] == task_ids(group)[1]

    assert "handoff" in (await call("branches_start", {**request, "handoff": " "}, refused=True))["message"]
    assert (await call("tasks_get", {"id": str(uuid4())}, refused=True))["error"] == "not_found"
    with pytest.raises(MCPError, match="no tool"):
        await client.call_tool("branches_merge", {})
    return group


def test_an_agent_in_a_turn(agent, seat):
    group = talk(agent, "steadmesh-tools mcp", start_to_select, mode="legacy")
    assert group["parent_execution_id"] == seat.execution


def test_a_persons_agent_shares_their_groups_across_seats(person):
    group = talk(person, "branchyard mcp --seat=shell", start_to_select)
    assert person.json("list")["branches"][0]["selected"] == "b"
    newer = person.scripts(a="true", b="true")

    async def without_a_model(client, call):
        assert "branchyard setup" in (await call("branches_start", group_request(), refused=True))["message"]
        first = await call("branches_list", {"limit": 1})
        second = await call("branches_list", {"limit": 1, "cursor": first["next_cursor"]})
        assert [page["branches"][0]["id"] for page in (first, second)] == [newer["id"], group["id"]]
        assert (await call("branches_select", choice(newer)))["revision"] == 2

    talk(person, "branchyard mcp", without_a_model)
