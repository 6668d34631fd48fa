// Kills the file store's server, then Redis under two servers, and then a primary that Sentinel
// replaces, at random moments of paid traffic.
// Usage: node crashes.mjs [--kills N] [--restarts N] [--seed N] -- AGENT_COMMAND...
// The seed fixes the delays and each caller's choices; the operating system decides the rest.
import { parseArgs } from "node:util"

import * as kit from "../peer/kit.mjs"
import { dice } from "./dice.mjs"
import { startRedis, startWithSentinel } from "./redis.mjs"

const { assert, assertStatus, sleep } = kit
const CALLERS = 8

const number = (value) => ({ type: "string", default: String(value) })
const options = { kills: number(10), restarts: number(5), seed: number(1) }
const { values, positionals } = parseArgs({ options, allowPositionals: true })
kit.useAgentCommand(positionals)

/** The response, "unsent" if nobody listened, or "cut" if the server died on the way. */
const attempt = (request) =>
  request.catch((error) => {
    if (error.code === "ECONNREFUSED") return { status: "unsent", text: "" }
    if (error.code === "ECONNRESET" || error.code === "EPIPE") return { status: "cut", text: "" }
    throw error
  })

/** Buys, presents and replays, and keeps account of every answer. */
class Traffic {
  purchases = []
  servedProofs = []
  stopped = false

  constructor(servers, payer) {
    Object.assign(this, { servers, payer })
  }

  async buy(server, roll) {
    const [target, uses] = roll(4) ? ["/api/report/1", 1] : ["/api/pass", 3]
    const response = await attempt(kit.call(this.payer, server, { target }))
    if (response.status !== 402) return assertStatus(response, [503, "unsent", "cut"])
    const receipt = await kit.receiptFor(response.json, this.payer)
    const purchase = { target, uses, receipt, presented: 0, served: 0, failed: 0, cut: 0, outages: 0 }
    this.purchases.push(purchase)
    return purchase
  }

  async present(purchase, server, extra = {}) {
    const headers = { "ack-receipt": purchase.receipt, ...extra }
    const request = await kit.signedRequest(this.payer, server, { target: purchase.target, headers })
    purchase.presented++
    const response = await attempt(kit.send(server, request))
    const spent = purchase.uses === 1 ? 409 : 402
    assertStatus(response, [extra["x-fail"] ? 500 : 200, spent, 503, "unsent", "cut"])
    const counter = { 200: "served", 500: "failed", 503: "outages", cut: "cut" }[response.status]
    if (counter) purchase[counter]++
    assert.ok(purchase.served <= purchase.uses, "a receipt was served more often than it was paid for")
    return response.status
  }

  async replay(server, roll) {
    const fresh = await kit.signedRequest(this.payer, server)
    if ((await attempt(kit.send(server, fresh))).status === 200) this.servedProofs.push(fresh)
    const recent = this.servedProofs.slice(-30)
    if (!recent.length) return
    assertStatus(await attempt(kit.send(server, recent[roll(recent.length)])), [401, 503, "unsent", "cut"])
  }

  async caller(roll) {
    const server = () => this.servers[roll(this.servers.length)]
    let previous
    while (!this.stopped) {
      const purchase = await this.buy(server(), roll)
      if (!purchase) await sleep(20)
      // One receipt in five stays unpresented until the end.
      if (!purchase || roll(5) === 0) continue
      if (purchase.uses === 1 && roll(5) === 0) await this.present(purchase, server(), { "x-fail": "1" })
      await Promise.all(Array.from({ length: 1 + roll(3) }, () => this.present(purchase, server())))
      if (previous) await this.present(previous, server())
      if (roll(4) === 0) await this.replay(server(), roll)
      previous = purchase
    }
  }

  /** Presents every receipt until it is refused. Returns the figures of the run. */
  async audit() {
    const sum = (count) => this.purchases.reduce((total, purchase) => total + count(purchase), 0)
    const figures = {
      receipts: this.purchases.length,
      "never presented during the faults": sum((p) => p.presented === 0),
      "paid requests cut off": sum((p) => p.cut),
      "paid requests answered 503": sum((p) => p.outages),
    }
    const left = [...this.purchases]
    const drain = async (_, n) => {
      for (let purchase; (purchase = left.pop()); ) {
        const server = this.servers[n % this.servers.length]
        let status = 200
        // A busy machine can make Redis miss its time even now.
        for (let tries = 0; [200, 503].includes(status) && tries < 20; tries++) {
          status = await this.present(purchase, server)
        }
        assert.ok(status === 409 || status === 402, `${status} after the faults had ended`)
        const lost = purchase.uses - purchase.served
        assert.ok(lost <= purchase.cut, `a use was lost with no request cut off: ${JSON.stringify(purchase)}`)
      }
    }
    await Promise.all(Array.from({ length: CALLERS }, drain))
    return { ...figures, "uses served": sum((p) => p.served), "uses spent without an answer": sum((p) => p.uses - p.served) }
  }
}

/** Kills and restarts `victim` `count` times under traffic to `servers`. */
async function underFaults(name, count, victim, servers) {
  const traffic = new Traffic(servers, await kit.keyParty())
  const faults = async (roll) => {
    // A fault shows nothing unless there is a spent receipt to forget.
    for (let tries = 0; !traffic.purchases.some((purchase) => purchase.served === purchase.uses); tries++) {
      assert.ok(tries < 3000, "nothing was sold before the first fault")
      await sleep(20)
    }
    for (let done = 0; done < count; done++) {
      await sleep(50 + roll(400))
      await victim.kill()
      await sleep(roll(100))
      await victim.start()
    }
    // Traffic goes on for a moment, while the servers return the uses that they owe.
    await sleep(3000)
    traffic.stopped = true
  }
  const callers = Array.from({ length: CALLERS }, (_, n) => traffic.caller(dice(`${values.seed} ${name} ${n}`)))
  await Promise.all([faults(dice(`${values.seed} ${name}`)), ...callers])
  const figures = await traffic.audit()
  console.log(`${name}: ${count} kills, seed ${values.seed}`, figures)
  assert.ok(figures["never presented during the faults"] > 0, "too little traffic to show anything")
  return traffic
}

async function fleetUnderFaults(name, count, redis) {
  const fleet = { trust: false, flags: ["--store", redis.url] }
  const first = await kit.startAgent(fleet)
  const second = await kit.startAgent({ ...fleet, twinOf: first })
  const { purchases, servedProofs } = await underFaults(name, count, redis, [first, second])
  const answers = purchases.reduce((total, { served, failed }) => total + served + failed, 0)
  const runs = (await first.runs()) + (await second.runs())
  assert.equal(runs, answers + servedProofs.length, "a handler ran for a request that was refused")
}

try {
  const alone = await kit.startAgent({ trust: false, flags: ["--store", `file:${kit.scratch()}`] })
  await underFaults("file store", Number(values.kills), alone, [alone])

  await fleetUnderFaults("Redis", Number(values.restarts), await startRedis())
  await fleetUnderFaults("Redis with Sentinel", 1, await startWithSentinel())
} catch (error) {
  console.error(error)
  process.exitCode = 1
}
await kit.cleanUp()
process.exit()
