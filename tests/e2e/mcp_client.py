"""Lists and calls every tool of `troupe mcp` through the official SDK. Run it inside a block."""

import asyncio
import json
import os

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

CALLS: list[tuple[str, dict[str, object]]] = [
    ("presence", {"role": "sdk", "status": "active", "message": "testing"}),
    ("send", {"to": "sdk", "text": "hello", "key": "k", "as": "child"}),
    ("wait", {"timeout": 50}),
    ("read", {}),
    ("facts", {"share": {"port": "8080"}, "all": True}),
    ("memory", {"name": "plan", "text": "parser first"}),
    ("blocks", {"action": "start", "block": "helper", "command": ["claude"]}),
    (
        "blocks",
        {"action": "prompt", "block": "helper", "text": "@@say one", "wait": True},
    ),
    ("blocks", {"action": "prompt", "block": "helper", "text": "@@say two"}),
    ("blocks", {"action": "wait", "block": "helper"}),
    ("blocks", {"action": "read", "block": "helper"}),
    ("blocks", {"action": "list"}),
    ("blocks", {"action": "stop", "block": "helper"}),
    ("blocks", {"action": "remove", "block": "helper"}),
]


async def main() -> None:
    server = StdioServerParameters(command="troupe", args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        answers = []
        for name, arguments in CALLS:
            result = await client.call_tool(name, arguments)
            text = "".join(
                part.text for part in result.content if isinstance(part, TextContent)
            )
            answers.append({"tool": name, "failed": result.is_error, "text": text})
    print(json.dumps({"tools": tools, "answers": answers}))


asyncio.run(main())
