// Every client buys from one route of ours, which settles through the official facilitator and
// then through ours.
import assert from 'node:assert/strict'
import * as kit from '../kit.mjs'
import { check, kill, output, program, scratch, seller } from '../programs.mjs'

const bed = JSON.parse(process.env.BED)
const balances = () => Promise.all([bed.buyer, bed.seller].map(({ address }) => kit.balance(address)))
const ack = (...args) => output(program('ack'), ['--json', ...args])

async function pythonBuys(url) {
  const [buyer, earned] = await balances()
  const { status, receipt } = await output(process.env.BED_PYTHON, ['buy.py', url, bed.buyer.key])
  assert.deepEqual([status, receipt.success, receipt.payer], [200, true, bed.buyer.address])
  assert.deepEqual(await balances(), [buyer - BigInt(kit.PRICE), earned + BigInt(kit.PRICE)])
  console.log('ok   python: stock client pays once')
}

async function ackBuys(url, name) {
  const [before, agent] = [await balances(), ['--agent', `${scratch}/${name}-buyer`]]
  const { did } = await ack('identity', 'new', ...agent)
  const { status } = await ack('call', url, ...agent, '--wallet', kit.SERVICES, '--budget', '0.01 USD')
  assert.equal(status, 200)
  const account = await ack('ledger', 'balance', did, '--config', bed.config)
  assert.deepEqual(account.balances, [{ amount: '99', currency: 'USD', decimals: 2 }])
  assert.deepEqual(await balances(), before)
  console.log('ok   ack: the command pays once, on the ledger')
}

let passed = true
for (const [name, facilitator] of [['official', kit.FACILITATOR], ['ours', kit.OUR_FACILITATOR]]) {
  console.log(`facilitator: ${name}`)
  const { origin, start } = seller(name, facilitator)
  const [agent, url] = [await start(), `${origin}/any`]
  await pythonBuys(url)
  await ackBuys(url, name)
  passed = (await check('--url', url, '--runs', `${origin}/runs`, '--with', 'v1,v2,mpp')) && passed
  await kill(agent)
}
process.exit(passed ? 0 : 1)
