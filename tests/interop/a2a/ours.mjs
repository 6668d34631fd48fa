// What we send, as the TypeScript SDK and http-message-signatures judge it.
import { execFile } from "node:child_process"
import crypto from "node:crypto"
import fs from "node:fs"
import { text } from "node:stream/consumers"
import { promisify } from "node:util"

import { httpbis } from "http-message-signatures"

import * as kit from "../peer/kit.mjs"

const { assert } = kit

/** Our client as `party`. */
async function caller(party) {
  const dir = kit.scratch()
  const files = {
    key: JSON.stringify(party.jwk),
    credential: (await kit.credentialFor(party)).proof.jwt,
    "receipt-key": JSON.stringify(kit.receiptIssuer.jwk),
  }
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(`${dir}/${name}`, content)
  const flags = Object.keys(files).map((name) => `--${name}=${dir}/${name}`)
  return async (...words) =>
    JSON.parse((await promisify(execFile)(`${process.env.BIN}/a2a-caller`, [...flags, ...words])).stdout)
}

let sdkAgent

export async function ourClient(curve) {
  kit.useAgentCommand([process.execPath, `${import.meta.dirname}/../peer/sdk-agent.mjs`])
  const agent = (sdkAgent ??= await kit.startAgent())
  const party = await kit.keyParty(curve)
  const run = await caller(party)
  const before = await agent.runs()

  const talk = ["talk", agent.did, `${agent.origin}/a2a`, kit.issuer.did]
  assert.deepEqual(await run(...talk, "--allow-unaddressed"), { controller: kit.owner.did, text: party.did })
  // The SDK refuses a message that names its recipient.
  await assert.rejects(run(...talk), /audience/)

  const { paid, answer } = await run("call", `${agent.origin}/bearer`)
  assert.deepEqual([paid, answer.payer], ["0.05 USD", party.did])
  assert.equal(await agent.runs(), before + 2)
}

/** Whether `party` signed the message, and its body through the digest. */
async function verifies(party, { body, ...message }, request) {
  const key = crypto.createPublicKey({ key: party.publicJwk, format: "jwk" })
  const hash = party.alg === "EdDSA" ? null : "sha256"
  const verify = async (base, signature) => crypto.verify(hash, base, { key, dsaEncoding: "ieee-p1363" }, signature)
  const config = {
    keyLookup: async ({ keyid }) => (keyid === party.thumbprint ? { verify } : null),
    requiredParams: ["created", "nonce"],
    requiredFields: ["@method", "@target-uri", "signature-agent", "ack-credential", ...(body ? ["content-digest"] : [])],
  }
  const digest = `sha-256=:${crypto.hash("sha256", body, "base64")}:`
  return (await httpbis.verifyMessage(config, message, request)) && (!body || message.headers["content-digest"] === digest)
}

export const ourSignatures = {
  async requests(curve) {
    const [party, host, seen] = [await kit.keyParty(curve), await kit.site(), []]
    const target = "/notes/a%20b?q=%C3%A9&r"
    host.pages.set(target, async (response) => {
      const { method, url, headers } = response.req
      seen.push({ method, url: host.origin + url, headers, body: await text(response.req) })
      response.end("{}")
    })
    const run = await caller(party)
    await run("call", host.origin + target)
    await run("call", host.origin + target, "Grüße")
    assert.deepEqual(seen.map(({ method, body }) => [method, body]), [["GET", ""], ["POST", "Grüße"]])
    for (const request of seen) {
      assert.equal(await verifies(party, request), true)
      assert.equal(await verifies(party, { ...request, method: "PUT" }), false)
    }
  },

  async responses(agent) {
    const party = await kit.keyParty()
    const options = { method: "POST", target: "/echo?x=1", body: "Grüße", credential: await kit.credentialFor(party) }
    const sign = async () => ({ ...(await kit.signedRequest(party, agent, options)), url: agent.origin + options.target })
    const request = await sign()
    const { status, headers, text: body } = await kit.send(agent, request)
    assert.deepEqual([status, body], [200, "Grüße"])
    assert.equal(await verifies(agent.party, { status, headers, body }, request), true)
    assert.equal(await verifies(agent.party, { status: 201, headers, body }, request), false)
    assert.equal(await verifies(agent.party, { status, headers, body }, await sign()), false)
  },
}
