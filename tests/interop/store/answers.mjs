// Buys large answers at a steady rate, and watches how much room a seller that keeps them takes.
// Usage: node answers.mjs [--minutes N] [--rate CALLS_A_SECOND] [--bytes N] -- TRADER_PROGRAM
import fs from "node:fs"
import { parseArgs } from "node:util"

import * as kit from "../peer/kit.mjs"
import { trader } from "./traders.mjs"

const { assert, sleep } = kit
const MiB = 1 << 20
const MOST_OPEN_CALLS = 64
/** Three times the default room for answers, since a store's file grows by doubling. */
const MOST_MEBIBYTES = 384

const text = (value) => ({ type: "string", default: String(value) })
const options = { minutes: text(10), rate: text(10), bytes: text(100 << 10) }
const { values, positionals } = parseArgs({ options, allowPositionals: true })

async function run(store) {
  const [dir, counts] = [kit.scratch(), { sent: 0, paid: 0, ran: 0, served: 0, failed: 0, unanswered: 0 }]
  fs.writeFileSync(`${dir}/issuer.jwk`, JSON.stringify((await kit.keyParty()).jwk))
  const party = (role) =>
    trader(positionals[0], [role, "--folder", `${dir}/${role}`, "--issuer", `${dir}/issuer.jwk`], (fact) => counts[fact]++)
  const [seller, buyer] = [party("seller"), party("buyer")]
  const { port, pid } = await seller.start("--padding", values.bytes, ...(store === "memory" ? ["--memory"] : []))
  await buyer.start("--port", port, "--memory")

  const more = () => counts.sent - counts.served < MOST_OPEN_CALLS && buyer.send(`POST ${counts.sent++}`)
  const traffic = setInterval(more, 1000 / values.rate)
  for (let minute = 1; minute <= Number(values.minutes); minute++) {
    await sleep(60_000)
    const resident = Math.ceil(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024)
    const file = Math.ceil((fs.statSync(`${dir}/seller/store.redb`, { throwIfNoEntry: false })?.size ?? 0) / MiB)
    const answered = Math.round((counts.served * values.bytes) / MiB)
    console.log(`${store} store, minute ${minute}: ${counts.served} calls; MiB`, { answered, resident, file })
    assert.ok(Math.max(resident, file) < MOST_MEBIBYTES, "answers take more than their room")
    assert.equal(counts.failed + counts.unanswered, 0, "a call has failed")
  }
  clearInterval(traffic)
}

try {
  await Promise.all(["file", "memory"].map(run)).finally(kit.cleanUp)
} catch (error) {
  console.error(error)
  process.exitCode = 1
}
process.exit()
