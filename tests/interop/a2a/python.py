"""An official Python client's whole visit to our agent, as in `javascript.mjs`."""

import asyncio
import json
import sys
import uuid

import httpx

from ack import Link, require, show_refusal
from clients import CLIENTS

DATA = {"whole": 1, "float": 1.0, "tiny": 1e-7, "nothing": None, "empty": {}, "list": [], "2": "é\u2028😀"}


async def refused(call, reason):
    try:
        await call
    except Exception as error:
        if reason not in str(error):
            raise
    else:
        raise AssertionError(f"served, though: {reason}")


def outline(events):
    return [" ".join([event["kind"], *event["texts"]]) for event in events]


async def visit(version, binding, streams, origin, me, receipts):
    sdk, web = CLIENTS[version], httpx.AsyncClient(timeout=60)
    link = Link(me, (await web.get(f"{origin}/.well-known/did.json")).json())

    def connect(*hooks):
        # Over JSON-RPC the SDK shows the reason without help.
        hooks = [*hooks, show_refusal] if binding == "HTTP+JSON" else hooks
        return sdk().connect(origin, binding, streams, httpx.AsyncClient(timeout=60, event_hooks={"response": hooks}))

    plain, checking = await connect(), await connect(link.check_response)

    def message(parts, **more):
        return {**sdk.message(parts), "messageId": str(uuid.uuid4()), **more}

    async def send(client, message):
        events = []
        async for event in client.send(message):
            events.append(event)
            if event["texts"] == ["one"]:
                await web.post(f"{origin}/release")
        return events

    def say(text, **more):
        return send(checking, link.sign(message([{"text": text}], **more)))

    async def exchange(data):
        return (await send(plain, message([{"data": data}])))[0]["data"]

    await refused(send(plain, message([{"text": "hi"}])), "has no `metadata.sig`")
    await refused(say("hi"), "has made no handshake")
    require((await link.greet(exchange))["vc"]["credentialSubject"]["id"], link.server)

    signed = link.sign(message([{"text": "Grüße"}, {"data": DATA}], contextId="c", metadata={"n": 1}))
    await refused(send(checking, {**signed, "contextId": "d"}), "differs from what was signed, in `contextId`")
    [echo] = await send(checking, signed)
    require((echo["texts"], echo["data"]), ([me["did"], "Grüße"], DATA))
    await refused(send(checking, signed), "replayed")

    require(outline(await say("task")), ["task", "artifactUpdate result", "statusUpdate"] if streams else ["task result"])
    if streams:
        require(outline(await say("count")), ["task", "statusUpdate one", "statusUpdate two", "statusUpdate"])

    [quote] = await say("report")
    require(quote["metadata"]["ack.payment.status"], "payment-required")
    receipt = (await web.post(receipts, json={"quote": quote["data"], "payer": me["did"]})).text
    paid = {"ack.payment.receipt": receipt}
    require(outline(await say("report", metadata=paid)), ["message paid 0.05 USD"])
    await refused(say("report", metadata=paid), "the payment has been used")
    require(link.verified, 10 if streams else 4)


asyncio.run(visit(**json.loads(sys.argv[1])))
