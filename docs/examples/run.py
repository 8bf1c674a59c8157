#!/usr/bin/env python3
"""Runs a command in a new shell block, prints its output and exits with its code."""

import json
import os
import socket
import subprocess
import sys
from typing import Any


def socket_path() -> str:
    if path := os.environ.get("TROUPE_SOCKET"):
        return path
    subprocess.check_output(["troupe", "ls"])  # Starts the server if need be.
    status = subprocess.check_output(["troupe", "server", "status", "--json"])
    return str(json.loads(status)["socket"])


class Troupe:
    def __init__(self) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(socket_path())
        self.stream = connection.makefile("rwb")

    def call(self, method: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.stream.write(json.dumps(request).encode() + b"\n")
        self.stream.flush()
        reply = json.loads(self.stream.readline())
        if "error" in reply:
            sys.exit(reply["error"]["message"])
        return reply["result"]


if len(sys.argv) != 2:
    sys.exit("usage: run.py COMMAND")
troupe = Troupe()
block = troupe.call("block.new")["id"]
ran = troupe.call("block.run", block=block, command=sys.argv[1])
troupe.call("block.remove", block=block)
print(ran["output"], end="")
sys.exit(ran["exit_code"])
