// Runs every case. BIN is the folder of our programs, and VENVS that of the Python environments.
import { execFile } from "node:child_process"
import { json } from "node:stream/consumers"
import { after, test } from "node:test"
import { promisify } from "node:util"

import * as kit from "../peer/kit.mjs"
import { visit } from "./javascript.mjs"
import { ourClient, ourSignatures } from "./ours.mjs"

const { BIN, VENVS } = process.env
const limit = { timeout: 120_000 }
after(kit.cleanUp)

kit.useAgentCommand([`${BIN}/a2a-agent`])
const agent = await kit.startAgent({ loopback: false })

// A receipt service on the TypeScript SDK, which checks our quote.
const bank = await kit.site()
bank.pages.set("/receipts", async (response) => {
  const { quote, payer } = await json(response.req)
  await kit.ack.verifyPaymentRequestToken(quote.paymentRequestToken, { resolver: kit.ack.getDidResolver(), issuer: agent.did })
  response.end(await kit.receiptFor(quote, { did: payer }))
})

const python = (plan) =>
  promisify(execFile)(`${VENVS}/a2a-${plan.version}/bin/python`, [`${import.meta.dirname}/python.py`, JSON.stringify(plan)], limit)

for (const [language, run] of Object.entries({ JavaScript: visit, Python: python })) {
  for (const version of ["0.3", "1"]) {
    for (const binding of ["JSONRPC", "HTTP+JSON"]) {
      for (const streams of [false, true]) {
        test(`${language} ${version}, ${binding}, ${streams ? "streaming" : "unary"}`, limit, async () => {
          const party = await kit.keyParty()
          const me = { did: party.did, jwk: party.jwk, credential: await kit.credentialFor(party) }
          await run({ version, binding, streams, me, origin: agent.origin, receipts: `${bank.origin}/receipts` })
        })
      }
    }
  }
}

for (const curve of ["Ed25519", "secp256k1", "secp256r1"]) {
  test(`our client with a ${curve} key talks to the SDK's agent, and buys from it`, limit, () => ourClient(curve))
  test(`http-message-signatures verifies our requests with a ${curve} key`, limit, () => ourSignatures.requests(curve))
}
test("http-message-signatures verifies our responses", limit, () => ourSignatures.responses(agent))
