// Kills a seller, and a buyer that uses our client, at random moments of their trade.
// Usage: node purchases.mjs [--kills N] [--seed N] [--stores file,redis] -- TRADER_PROGRAM
import { once } from "node:events"
import fs from "node:fs"
import net from "node:net"
import { pipeline } from "node:stream"
import { parseArgs } from "node:util"

import * as kit from "../peer/kit.mjs"
import { dice } from "./dice.mjs"
import { startRedis } from "./redis.mjs"
import { trader } from "./traders.mjs"

const { assert, sleep } = kit
const MOST_OPEN_CALLS = 64
const SECONDS_TO_FINISH = 120

const text = (value) => ({ type: "string", default: String(value) })
const options = { kills: text(10), seed: text(1), stores: text("file,redis") }
const { values, positionals } = parseArgs({ options, allowPositionals: true })

/** Holds the seller's port while the seller is dead, and passes connections on to where it listens. */
async function relay() {
  const relay = { to: undefined }
  const server = net.createServer({ noDelay: true }, (caller) => {
    if (!relay.to) return caller.destroy()
    pipeline(caller, net.connect({ host: "127.0.0.1", port: relay.to, noDelay: true }), caller, () => {})
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  kit.onExit(() => void server.close())
  return Object.assign(relay, { port: server.address().port })
}

/** The calls that the buyer intends, and all that was seen to happen to each. */
class Calls {
  all = []
  open = new Set()

  add(method) {
    const call = { name: this.all.length, method, payments: new Set(), runs: 0, failures: 0 }
    this.all.push(call)
    this.open.add(call)
    return call
  }

  hear = (fact, { call: name, payment, answer, error }) => {
    const call = this.all[name]
    if (fact === "paid") call.payments.add(payment)
    else if (fact === "ran") call.runs++
    else if (fact === "failed") Object.assign(call, { failures: call.failures + 1, error })
    else this.open.delete(Object.assign(call, { outcome: fact, answer }))
  }

  /** Fails if a promise was broken. Returns the figures of the run. */
  audit(recordedAsUnanswered) {
    const isLost = (call) => call.outcome === "unanswered"
    const payment = (call) => [...call.payments][0]
    const faults = {
      "never ended": (call) => !call.outcome,
      "paid twice": (call) => call.payments.size > 1,
      "GETs lost": (call) => isLost(call) && call.method === "GET",
      "POSTs that ran twice": (call) => call.method === "POST" && call.runs > 1,
      "lost and not in the books": (call) => isLost(call) && !recordedAsUnanswered.has(payment(call)),
      "served and in the books as lost": (call) => call.answer && recordedAsUnanswered.has(payment(call)),
      "given another call's answer": ({ answer, name, payments }) =>
        answer && (answer.call !== String(name) || !payments.has(answer.payment)),
    }
    for (const [fault, has] of Object.entries(faults)) {
      const calls = this.all.filter(has)
      if (calls.length) console.error(`${calls.length} calls: ${fault}`, calls.slice(0, 3))
    }
    assert.ok(!Object.values(faults).some((has) => this.all.some(has)), "a promise was broken")
    const count = (has) => this.all.filter(has).length
    return {
      "calls, each paid once": this.all.length,
      "open at a kill of the seller": count((call) => call.seller),
      "open at a kill of the buyer": count((call) => call.buyer),
      "GETs that ran again": count((call) => call.runs > 1),
      "POSTs recorded as unanswered": count(isLost),
    }
  }
}

async function run(store) {
  const [dir, front, calls] = [kit.scratch(), await relay(), new Calls()]
  fs.writeFileSync(`${dir}/issuer.jwk`, JSON.stringify((await kit.keyParty()).jwk))
  const shared = ["--port", front.port, "--issuer", `${dir}/issuer.jwk`]
  if (store === "redis") shared.push("--redis", (await startRedis()).url)
  const args = (role) => [role, "--folder", `${dir}/${role}`, ...shared]
  const order = (call) => buyer.send(`${call.method} ${call.name}`)
  const behind = trader(positionals[0], args("seller"), calls.hear)
  const seller = {
    start: async () => (front.to = (await behind.start()).port),
    crash: () => ((front.to = undefined), behind.crash()),
  }
  const buyer = trader(positionals[0], args("buyer"), calls.hear, () => calls.open.forEach(order))
  await seller.start()
  await buyer.start()

  // A kill waits for the next payment or handler, so it meets work on a slow machine too.
  const work = () => calls.all.reduce((sum, call) => sum + call.runs + call.payments.size, 0)
  const crashes = async (role, victim) => {
    const roll = dice(`${values.seed} ${store} ${role}`)
    for (let done = 0; done < Number(values.kills); done++) {
      await sleep(200 + roll(500))
      for (let before = work(), waited = 0; work() === before && waited < 400; waited++) await sleep(5)
      await sleep(roll(40))
      calls.open.forEach((call) => (call[role] = true))
      await victim.crash()
      await victim.start()
    }
  }
  const roll = dice(`${values.seed} ${store} methods`)
  const more = () => calls.open.size < MOST_OPEN_CALLS && order(calls.add(roll(2) ? "GET" : "POST"))
  const traffic = setInterval(more, 100)
  await Promise.all([crashes("seller", seller), crashes("buyer", buyer)]).finally(() => clearInterval(traffic))
  for (let tenths = 0; calls.open.size && tenths < SECONDS_TO_FINISH * 10; tenths++) await sleep(100)

  const recorded = await (await fetch(`http://127.0.0.1:${front.to}/unanswered`)).json()
  const figures = calls.audit(new Set(recorded))
  console.log(`${store} store: ${values.kills} kills of each side, seed ${values.seed}`, figures)
  assert.ok(figures["open at a kill of the seller"] && figures["open at a kill of the buyer"], "no kill met a call")
}

try {
  for (const store of values.stores.split(",")) await run(store).finally(kit.cleanUp)
} catch (error) {
  console.error(error)
  process.exitCode = 1
}
process.exit()
