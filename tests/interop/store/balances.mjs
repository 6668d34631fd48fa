// Kills sellers and a buyer among metered calls, and then compares their books and the payment service's.
// Usage: node balances.mjs [--calls N] [--kills N] [--lease SECONDS] [--seed N] [--stores file,redis] -- BIN_FOLDER
// On SIGUSR2 it begins no more calls, and audits those that were made.
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import fs from "node:fs"
import { parseArgs, promisify } from "node:util"

import * as kit from "../peer/kit.mjs"
import { dice } from "./dice.mjs"
import { Calls, exact, total } from "./metered-calls.mjs"
import { startRedis } from "./redis.mjs"
import { trader } from "./traders.mjs"

const { assert, sleep } = kit
const CALLS_AT_ONCE = 32
const SECONDS_WITHOUT_PROGRESS = 180
const OPENING_BALANCE = "10000 USD"

const text = (value) => ({ type: "string", default: String(value) })
const options = { calls: text(300), kills: text(2), lease: text(2), seed: text(1), stores: text("file,redis") }
const { values, positionals } = parseArgs({ options, allowPositionals: true })
const [bin, callCount, kills] = [positionals[0], Number(values.calls), Number(values.kills)]
let isStopped = false
process.on("SIGUSR2", () => (isStopped = true))

/** `ack serve` with a ledger, and the `ack` command in its folder. */
async function startService(dir) {
  const port = await kit.freePort()
  const settings = `origin = "http://localhost:${port}"\nlisten = "127.0.0.1:${port}"\nallow_loopback = true`
  fs.writeFileSync(`${dir}/ack.toml`, `${settings}\n[receipts]\n[ledger]\n[payments]\npayers = "any"\n`)
  const env = { ...process.env, ACK_HOME: dir, ACK_SERVICE: `http://localhost:${port}`, RUST_LOG: "error" }
  const child = spawn(`${bin}/ack`, ["serve", "--json"], { cwd: dir, env, stdio: ["ignore", "pipe", "inherit"] })
  kit.onExit(() => child.kill("SIGKILL") && once(child, "close"))
  const { did } = JSON.parse((await once(child.stdout, "data"))[0])
  const ack = async (...args) =>
    JSON.parse((await promisify(execFile)(`${bin}/ack`, args, { cwd: dir, env, maxBuffer: 1 << 29 })).stdout)
  const moneyOf = async (owner) => {
    const [{ amount, decimals }] = (await ack("ledger", "balance", owner, "--json")).balances
    return BigInt(amount) * 10n ** BigInt(18 - decimals)
  }
  return { did, ack, moneyOf }
}

/** Makes all calls. Each side is killed once in each of `kills` equal stretches of them. Gives the number of kills. */
async function trade(store, calls, sellers, buyer) {
  const roll = dice(`${values.seed} ${store} kills`)
  const moment = (n) => Math.floor(((n + (10 + roll(80)) / 100) * callCount) / kills)
  const plan = ["seller", "buyer"].flatMap((role) => Array.from({ length: kills }, (_, n) => [moment(n), role]))
  plan.sort(([a], [b]) => a - b)
  const rollCall = dice(`${values.seed} ${store} calls`)
  let [ended, endedAt] = [0, Date.now()]
  while ((calls.all.length < callCount && !isStopped) || calls.open.size) {
    // Calls that wait out a dead process do not hold the others up.
    let running = [...calls.open].filter((call) => !call.seller && !call.buyer).length
    while (!isStopped && running++ < CALLS_AT_ONCE && calls.all.length < (plan[0]?.[0] ?? callCount)) {
      buyer.send(JSON.stringify(calls.add(rollCall)))
    }
    await sleep(10)
    if (calls.all.length >= plan[0]?.[0]) {
      const [, role] = plan.shift()
      const victim = role === "buyer" ? buyer : sellers[roll(sellers.length)]
      await sleep(roll(40))
      // The seller may still be charging a call that its caller has left.
      const left = calls.all.slice(-4 * CALLS_AT_ONCE).filter((call) => call.hangsUp)
      for (const call of [...calls.open, ...left]) call[role] = true
      await victim.crash()
      await victim.start()
      console.error(`${store} store: killed a ${role} after ${calls.all.length} calls`)
    }
    if (calls.all.length - calls.open.size > ended) [ended, endedAt] = [calls.all.length - calls.open.size, Date.now()]
    const stuck = () => `no call ends: ${JSON.stringify([...calls.open].slice(0, 3))}`
    if (Date.now() - endedAt > SECONDS_WITHOUT_PROGRESS * 1000) assert.fail(stuck())
  }
  return 2 * kills - plan.length
}

async function run(store) {
  const [dir, port, calls, started] = [kit.scratch(), await kit.freePort(), new Calls(values.lease), Date.now()]
  const { did: service, ack, moneyOf } = await startService(dir)
  const redis = store === "redis" ? (await startRedis()).url : undefined
  const flags = ["--port", port, "--service", service, "--lease", values.lease, ...(redis ? ["--redis", redis] : [])]
  let hearStatement
  const hear = (fact, detail) => (fact === "statement" ? hearStatement(detail) : detail.call && calls.hear(fact, detail))
  const start = (role, greet) => {
    fs.mkdirSync(`${dir}/${role}`, { recursive: true, mode: 0o700 })
    return trader(`${bin}/metered-trader`, [role, "--folder", `${dir}/${role}`, ...flags], hear, greet)
  }
  const sellers = Array.from({ length: redis ? 2 : 1 }, () => start("seller"))
  const buyer = start("buyer", () => calls.open.forEach((call) => buyer.send(JSON.stringify(call))))
  let seller
  for (const server of sellers) seller = await server.start()
  const caller = await buyer.start()
  await ack("ledger", "deposit", caller, OPENING_BALANCE, "--reference", "opening", "--json")
  const killed = await trade(store, calls, sellers, buyer)
  const seconds = Math.round((Date.now() - started) / 1000)

  // What dead sellers had reserved must come free by itself.
  let statement
  for (let waited = 0; statement?.reserved !== "0"; waited++) {
    assert.ok(waited < 4 * (2 * values.lease + 30), `${statement?.reserved} USD stays reserved`)
    await sleep(250)
    statement = await new Promise((hear) => ((hearStatement = hear), buyer.send(`{"target": "/whole"}`)))
  }
  await buyer.crash()
  await sellers[0].crash()
  await sellers[0].start("--share-folder")

  const of = (role) => ["--agent", role, ...(redis ? ["--store", redis] : [])]
  const purchases = await ack("purchases", "export", "--format", "json", ...of("buyer"))
  const entries = await ack("sales", "export", "--format", "json", "--agent", "seller")
  const [topUps, charges] = ["top_up", "charge"].map((kind) => entries.filter((entry) => entry.kind === kind))
  assert.equal(topUps.length + charges.length, entries.length, "the books have other entries")
  const payments = (rows) => rows.map((row) => `${row.payment} ${exact(row.amount)}`).sort()
  assert.deepEqual(payments(purchases), payments(topUps))
  const [paid, charged, left] = [total(purchases), total(charges), exact(statement.balance)]
  assert.deepEqual([exact(statement.toppedUp), exact(statement.charged), left], [paid, charged, paid - charged])
  const assertLedgerHas = async (kept) =>
    assert.deepEqual([await moneyOf(seller), await moneyOf(caller)], [kept, exact(OPENING_BALANCE) - kept])
  await assertLedgerHas(paid)
  const figures = calls.audit(charges)

  // All whole cents of what is left go back, once.
  for (let round = 0; round < 2; round++) await ack("sales", "refund", "--balance-of", caller, "--json", ...of("seller"))
  await assertLedgerHas(charged + (left % exact("0.01")))
  const check = await ack("sales", "check", "--balances", "--json", ...of("seller"))
  assert.deepEqual(check, { payments: purchases.length, balances: 1, differences: [] })

  const { toppedUp, balance } = statement
  const money = { "top-ups": topUps.length, "topped up": toppedUp, charged: statement.charged, left: balance }
  console.log(`${store} store: ${killed} kills, seed ${values.seed}, ${seconds} s`, { ...figures, ...money })
  assert.ok(figures["open at a kill of a seller"] && figures["open at a kill of the buyer"], "no kill met a call")
}

try {
  for (const store of values.stores.split(",")) await run(store).finally(kit.cleanUp)
} catch (error) {
  console.error(error)
  process.exitCode = 1
}
process.exit()
