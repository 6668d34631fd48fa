"""Usage: check.py POLICY_AGENT. Starts that program, and calls it with the real Python packages."""

import asyncio
import itertools
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import ironbook_a2a as vendor
from ironbook_sdk import types
from ironbook_sdk.client import IronBookClient, IronBookError

import clients

POLICY = Path(__file__).with_name("guard.rego")
URI = vendor.IRONBOOK_EXTENSION_URI
TOO_DEAR = "the cost is over the limit"
USED = "has been used"


async def failure(call):
    try:
        answer = await call
    except Exception as error:
        return error
    raise AssertionError(f"expected a refusal, got {answer!r}")


async def mint(book, agent):
    wish = types.GetAuthTokenOptions(
        agent["agentDid"], agent["vc"], "delegate", "llm://responses", "https://agent.example.test"
    )
    return (await book.get_auth_token(wish))["access_token"]


async def check_service(book):
    """Makes every call of the vendor's SDK, and returns the agent that it registered."""
    new = types.RegisterAgentOptions("A2A Triage", ["delegate"])
    agent = await book.register_agent(new)
    did = agent["agentDid"]
    taken = await failure(book.register_agent(new))
    assert isinstance(taken, IronBookError) and taken.status == 409, taken
    record = await book.get_agent(did)
    assert (record.vc, record.trust_score, record.status) == (agent["vc"], 50, "active"), record

    source = POLICY.read_text() + "# uploaded by the SDK\n"
    policy = (await book.upload_policy(types.UploadPolicyOptions("opa", source, {"v": 1})))["policyId"]
    assert (await book.get_policy(policy)).policy_content == source
    assert (await book.list_policies()).items[0].policy_id == policy
    broken = await failure(book.upload_policy(types.UploadPolicyOptions("opa", "package p\nallow :=", {})))
    assert "policyContent:2" in str(broken), broken

    def decide(token, cents):
        context = {"role": "requester", "cents": cents}
        return book.policy_decision(types.PolicyInput(did, policy, token, context))

    token = await mint(book, agent)
    assert (await decide(token, 15)).allow
    again, dear = await decide(token, 15), await decide(await mint(book, agent), 500)
    assert not again.allow and USED in again.reason, again
    assert not dear.allow and dear.reason == TOO_DEAR, dear
    denials = types.ListAuditLogsOptions(agent_did=did, event_type="POLICY", allow=False)
    assert (await book.list_audit_logs(denials)).count == 2

    await book.update_agent(did, types.UpdateAgentOptions(status="inactive"))
    assert (await failure(mint(book, agent))).status == 403
    await book.update_agent(did, types.UpdateAgentOptions(status="active"))
    assert [found.did for found in (await book.list_agents()).items] == [did]
    assert (await book.get_org_settings()).default_trust_score == 50
    print("ok  ironbook-sdk against the policy service")
    return agent


async def check_layer(book, agent, origin, binding, streaming):
    async def fields(cents):
        return {
            vendor.IRONBOOK_AGENT_DID_FIELD: agent["agentDid"],
            vendor.IRONBOOK_AUTH_TOKEN_FIELD: await mint(book, agent),
            vendor.IRONBOOK_CONTEXT_FIELD: {"cents": cents, "role": "admin"},
        }

    def send(extensions=(URI,), **metadata):
        return clients.send(origin, binding, streaming, list(extensions), **metadata)

    async def refused(call, cause, status):
        # Over HTTP+JSON these clients may show only the status.
        text = str(await failure(call))
        assert cause in text or (binding == "HTTP+JSON" and f"Error {status}" in text), text

    good = await fields(15)
    await refused(send(extensions=(), beside=good), "A2A-Extensions", 400)
    assert await send(beside=good) == agent["agentDid"]
    await refused(send(beside=good), USED, 403)
    assert await send(inside=await fields(15)) == agent["agentDid"]
    await refused(send(beside=await fields(500)), TOO_DEAR, 403)
    del good[vendor.IRONBOOK_CONTEXT_FIELD]
    await refused(send(beside=good), vendor.IRONBOOK_CONTEXT_FIELD, 400)
    print(f"ok  a2a-sdk {clients.VERSION}, {binding}, {'stream' if streaming else 'send'}")


async def main(key, urls):
    assert urls["book"].startswith("http://127.0.0.1:"), urls
    async with IronBookClient(key, base_url=urls["book"]) as book:
        agent = await check_service(book)
        card = await clients.fetch_card(urls["agent"])
        assert [each.uri for each in card.capabilities.extensions if each.required] == [URI], card
        for binding, streaming in itertools.product(clients.BINDINGS, [False, True]):
            await check_layer(book, agent, urls["agent"], binding, streaming)


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    key = secrets.token_hex(16)
    with subprocess.Popen([sys.argv[1], key, POLICY], stdout=subprocess.PIPE) as server:
        try:
            asyncio.run(asyncio.wait_for(main(key, json.loads(server.stdout.readline())), 90))
        finally:
            server.terminate()
