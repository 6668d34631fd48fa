// `ack call` buys from the official x402 and MPP sellers, and the chain's balances are exact.
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdtempSync, writeFileSync } from 'node:fs'
import * as kit from '../kit.mjs'
import { program, scratch } from '../programs.mjs'

const PRICE = BigInt(kit.PRICE)
let count = 0

/** A new identity with an account of its own, which holds so many prices. */
async function buyer(prices = 10n) {
  const [home, name] = [mkdtempSync(`${scratch}/buyer-`), `our buyer ${count++}`]
  const { address } = kit.account(name)
  writeFileSync(`${home}/evm.key`, `${kit.keyOf(name)}\r\n`)
  if (prices) await kit.mint(address, prices * PRICE)
  const call = (path, budget, ...flags) =>
    new Promise((resolve) => {
      const paying = ['--evm-key', `${home}/evm.key`, '--chain', 'base-sepolia', '--budget', `${budget} USDC`]
      const words = ['call', `${kit.SELLERS}${path}`, '--json', ...paying, ...flags]
      execFile(program('ack'), words, { env: { ACK_HOME: home } }, (error, out) => resolve({ exit: error?.code ?? 0, ...JSON.parse(out) }))
    })
  return { call, address, paid: async () => (prices * PRICE - (await kit.balance(address))) / PRICE }
}
const exits = (run, code) => assert.equal(run.exit, code, JSON.stringify(run))
const faults = (set) => fetch(`${kit.FACILITATOR}/faults`, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(set) })

const cases = {
  async 'each official seller is paid, and the budget holds over all of them'() {
    const { call, paid } = await buyer()
    const sellers = [['/v1', 'x402'], ['/v2', 'x402'], ['/v2-upfront', 'x402'], ['/v2-extensions', 'x402'], ['/mpp', 'mpp'], ['/mpp', 'x402', '--protocols', 'x402']]
    for (const [path, protocol, ...flags] of sellers) {
      const run = await call(path, '0.06', '-d', '{}', ...flags)
      exits(run, 0)
      assert.deepEqual([JSON.parse(run.body), run.payment.protocol], [{ report: 'sunny' }, protocol])
      assert.equal((await kit.node.getTransactionReceipt({ hash: run.payment.settlement })).status, 'success')
    }
    exits(await call('/v2', '0.06'), 4)
    assert.equal(await paid(), 6n)
  },

  async 'a failed call goes on with the same authorization'() {
    const { call, paid } = await buyer()
    exits(await call('/v2', '0.01', '-H', 'x-fail: 1'), 5)
    exits(await call('/v1', '0.01'), 4)
    assert.equal((await call('/v2', '0.01')).payment.earlier, true)
    assert.equal(await paid(), 1n)
  },

  async 'a seller that took the money and asks again is paid anew only on the word'() {
    const { call, paid } = await buyer()
    await faults({ settle: 'lost' })
    exits(await call('/v2', '1').finally(() => faults({})), 5)
    assert.match((await call('/v2', '1')).error.message, /--pay-again/)
    assert.equal(await paid(), 1n)
    exits(await call('/v2', '1', '--pay-again'), 0)
    assert.equal(await paid(), 2n)
  },

  async 'an empty account is named as the cause'() {
    const { call, address } = await buyer(0n)
    assert.match((await call('/v2', '0.01')).error.message, /insufficient/)
    await kit.mint(address, PRICE)
    exits(await call('/v2', '0.01', '--rpc', kit.RPC), 0)
  },
}

for (const [name, run] of Object.entries(cases)) {
  await run()
  console.log(`ok    ${name}`)
}
