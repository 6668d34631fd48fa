"""Usage: buy_tool.py URL KEY. Pays for an MCP tool with the official Python x402 client."""

import asyncio
import json
import sys

import httpx
from eth_account import Account
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from x402 import x402Client
from x402.mcp.client import x402MCPSession
from x402.mechanisms.evm.exact.register import register_exact_evm_client


async def buy(url: str, key: str) -> None:
    payer = register_exact_evm_client(x402Client(), Account.from_key(key))
    async with (
        httpx.AsyncClient(trust_env=False, timeout=60) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        paying = x402MCPSession(session, payer)
        await paying.initialize()
        result = await paying.call_tool("report", {"city": "Oslo"})
    print(json.dumps({"text": result.content[0].text, "transaction": result.payment_response.transaction}))


asyncio.run(buy(*sys.argv[1:]))
