// An official JavaScript client's whole visit to our agent. `python.py` makes the same one.
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"

import { Link } from "./ack.mjs"
import { clients } from "./clients.mjs"

const DATA = { whole: 1, fraction: 0.5, tiny: 1e-7, nothing: null, empty: {}, list: [], 2: "é\u2028😀" }

export async function visit({ version, binding, streams, origin, me, receipts }) {
  const sdk = clients[version]
  const link = new Link(me, await (await fetch(`${origin}/.well-known/did.json`)).json())
  const plain = await sdk.connect(origin, binding, fetch)
  const checking = await sdk.connect(origin, binding, link.checkingFetch)
  const message = (parts, more) => ({ ...sdk.message(parts), messageId: randomUUID(), ...more })
  const send = async (client, message, onEvent) => {
    const events = []
    for await (const event of client.send(message, streams)) {
      events.push(event)
      await onEvent?.(event)
    }
    return events
  }
  const say = async (text, more, onEvent) => send(checking, await link.sign(message([{ text }], more)), onEvent)
  const outline = (events) => events.map(({ kind, texts }) => [kind, ...texts].join(" "))

  await assert.rejects(send(plain, message([{ text: "hi" }])), /has no `metadata.sig`/)
  await assert.rejects(say("hi"), /has made no handshake/)
  const { vc } = await link.greet(async (data) => (await send(plain, message([{ data }])))[0].data)
  assert.equal(vc.credentialSubject.id, link.server)

  const signed = await link.sign(message([{ text: "Grüße" }, { data: DATA }], { contextId: "c", metadata: { n: 1 } }))
  await assert.rejects(send(checking, { ...signed, contextId: "d" }), /differs from what was signed, in `contextId`/)
  const [echo] = await send(checking, signed)
  assert.deepEqual([echo.texts, echo.data], [[me.did, "Grüße"], DATA])
  await assert.rejects(send(checking, signed), /replayed/)

  const task = streams ? ["task", "artifactUpdate result", "statusUpdate"] : ["task result"]
  assert.deepEqual(outline(await say("task")), task)
  if (streams) {
    const release = ({ texts }) => texts[0] === "one" && fetch(`${origin}/release`, { method: "POST" })
    const count = ["task", "statusUpdate one", "statusUpdate two", "statusUpdate"]
    assert.deepEqual(outline(await say("count", {}, release)), count)
  }

  const [quote] = await say("report")
  assert.equal(quote.metadata["ack.payment.status"], "payment-required")
  const order = JSON.stringify({ quote: quote.data, payer: me.did })
  const receipt = await (await fetch(receipts, { method: "POST", body: order })).text()
  const paid = { metadata: { "ack.payment.receipt": receipt } }
  assert.deepEqual(outline(await say("report", paid)), ["message paid 0.05 USD"])
  await assert.rejects(say("report", paid), /the payment has been used/)
  assert.equal(link.verified, streams ? 10 : 4)

  await assert.rejects(plain.getTask("t"), /needs an RFC 9421 `Signature`/)
  const signing = await sdk.connect(origin, binding, link.signingFetch)
  assert.deepEqual(outline([await signing.getTask("t")]), ["task result"])
}
