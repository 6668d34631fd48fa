// Kills our seller at random moments among purchases by the official clients, and now and then our
// facilitator too. Then what the buyers got, the seller's books and the chain have to agree.
// ACK_SEED fixes the delays and the buyers' choices; the operating system decides the rest.
import assert from 'node:assert/strict'
import { hash, randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { clients, receiptOf } from '../buy.mjs'
import * as kit from '../kit.mjs'
import { kill, output, program, scratch, seller, services } from '../programs.mjs'

const KILLS = Number(process.env.ACK_KILLS ?? 25)
const LEASE_SECONDS = 2
const [buyer, payee] = ['killed buyer', 'seller'].map(kit.account)
const books = `${scratch}/books.db`
const OURS = `http://localhost:${kit.PORT + 6}`
const facilitator = services('killed facilitator', OURS)
const sellers = [OURS, kit.FACILITATOR].map((url) => seller('killed', url, '--books', books, '--lease-seconds', LEASE_SECONDS))
const url = `${sellers[0].origin}/any`

/** Gives whole numbers below a limit. */
function dice(name) {
  let rolls = 0
  return (limit) => hash('sha256', `${process.env.ACK_SEED ?? 1} ${name} ${rolls++}`, 'buffer').readUInt32BE() % limit
}

const payments = []
const faults = []

/** Sends a payment, and keeps account of the answer. Gives nothing if the seller is dead or dies. */
async function present(payment, headers = payment.headers) {
  try {
    const response = await fetch(url, { method: payment.method, headers })
    await response.clone().arrayBuffer()
    const { status } = response
    payment.statuses.push(status)
    if (![200, 402, 409, 503].includes(status)) faults.push(`status ${status}: ${await response.clone().text()}`)
    if (status === 200) {
      const receipt = receiptOf(response)
      const [isKept, hasKey] = [response.headers.has('idempotent-replayed'), 'idempotency-key' in headers]
      if (isKept && !hasKey) faults.push('a kept answer went to a copy without the key')
      payment.answers.push({ isKept, transaction: receipt.transaction ?? receipt.reference })
    }
    return response
  } catch (error) {
    if (!error.cause) throw error
    if (error.cause.code !== 'ECONNREFUSED') payment.wasCut = true
  }
}

/** A fetch for an official client, which notes each payment that the client sends. */
const noting = (roll) => async (input, init) => {
  const request = new Request(input, init)
  const headers = Object.fromEntries(request.headers)
  const text = headers['payment-signature'] ?? headers['x-payment'] ?? headers.authorization?.replace('Payment ', '')
  if (!text) return fetch(request)
  const { payload } = kit.decode(text)
  const { nonce } = payload.authorization ?? payload
  const payment = { nonce, method: request.method, headers, statuses: [], answers: [], hasKey: 'idempotency-key' in headers }
  payments.push(payment)
  const [response] = await Promise.all(Array.from({ length: roll(4) ? 1 : 2 }, () => present(payment)))
  return response ?? Promise.reject(new Error('the seller is gone'))
}

let isOver = false
async function shop(protocol, roll) {
  const pay = await clients[protocol](buyer, noting(roll))
  while (!isOver) {
    const headers = roll(2) ? { 'idempotency-key': `"${randomUUID()}"` } : {}
    const response = await pay(url, { method: roll(2) ? 'GET' : 'POST', headers }).catch(() => sleep(20))
    if (response && payments.length && roll(3) === 0) await present(payments.at(-1 - roll(Math.min(payments.length, 40))))
  }
}

/** The transaction that settled each of the buyer's nonces. */
async function settlements(fromBlock) {
  const filter = { address: kit.TOKEN, abi: kit.abi, eventName: 'AuthorizationUsed', args: { authorizer: buyer.address }, fromBlock }
  return new Map((await kit.node.getContractEvents(filter)).map((log) => [log.args.nonce, log.transactionHash]))
}
async function sales(...flags) {
  const rows = await output(program('ack'), ['sales', 'export', '--format', 'json', '--books', books, ...flags])
  return rows.filter(({ kind }) => kind === 'sale').map(({ settlement }) => settlement)
}
const withoutKey = ({ 'idempotency-key': _, ...headers }) => headers

await kit.mint(buyer.address, 10n ** 12n)
const balances = () => Promise.all([buyer, payee].map(({ address }) => kit.balance(address)))
const [before, firstBlock] = [await balances(), await kit.node.getBlockNumber({ cacheTime: 0 })]
const traffic = ['v2', 'v1', 'mpp', 'v2'].map((protocol, n) => shop(protocol, dice(`buyer ${n}`)))
const roll = dice('kills')
let [served, facilitatorKills] = [await facilitator.start(), 0]
for (let n = 0; n < KILLS; n++) {
  const agent = await sellers[n % 2].start()
  for (const seen = payments.length; payments.length === seen; ) await sleep(5)
  await sleep(roll(300))
  if (n % 6 === 0) await kill(served).then(() => facilitatorKills++)
  await kill(agent)
  if (n % 6 === 0) served = await facilitator.start()
}
isOver = true
await Promise.all(traffic)

// One more purchase makes our facilitator send what it had stored, and the seller look up what it
// had left open. No buyer has to come back for the books to be whole.
await sleep((LEASE_SECONDS + 1) * 1000)
await sellers[0].start()
assert.equal((await (await clients.v2(buyer, noting(() => 1)))(url)).status, 200)
let settled, booked
for (let tries = 0; tries < 120; tries++) {
  await fetch(url)
  ;[settled, booked] = [await settlements(firstBlock), await sales()]
  if (booked.length >= settled.size) break
  await sleep(500)
}
assert.deepEqual(booked.toSorted(), [...settled.values()].sort(), 'the books have one sale for each transfer')

const unanswered = new Set(await sales('--unanswered', '--older-than', '0'))
const unserved = payments.filter(({ nonce, answers }) => settled.has(nonce) && !answers.length)
// An answer is booked just before it is sent, so a kill can fall between the two.
const lostOnTheWay = unserved.filter(({ nonce }) => !unanswered.has(settled.get(nonce)))
assert(lostOnTheWay.every(({ wasCut }) => wasCut), 'a sale is booked as answered, but its buyer was refused')
const figures = {
  'kills of the seller': KILLS,
  'kills of our facilitator': facilitatorKills,
  'payments signed': payments.length,
  'cut off by a kill': payments.filter(({ wasCut }) => wasCut).length,
  settled: settled.size,
  served: settled.size - unserved.length,
  'unanswered in the books': unserved.length - lostOnTheWay.length,
  'answer booked and lost, buyer has a key': lostOnTheWay.filter(({ hasKey }) => hasKey).length,
  'answer booked and lost, buyer has none': lostOnTheWay.filter(({ hasKey }) => !hasKey).length,
}

// A stranger copies each settled payment, and each buyer with a key asks again.
for (const payment of payments.filter(({ nonce }) => settled.has(nonce))) {
  assert.equal((await present(payment, withoutKey(payment.headers))).status, 409, 'a copy of a settled payment')
  if (!payment.hasKey || payment.answers.length) continue
  const { status } = await present(payment)
  assert(status === 200 || (status === 409 && !lostOnTheWay.includes(payment)), `a buyer with a key got ${status}`)
}
figures['served when asked again'] = unserved.filter(({ answers }) => answers.length).length
console.log(figures)

assert.deepEqual(faults, [])
for (const { nonce, answers } of payments) {
  assert(answers.filter(({ isKept }) => !isKept).length <= 1, 'a payment was served twice')
  for (const { transaction } of answers) assert.equal(transaction, settled.get(nonce), 'a call was served unpaid')
}
const sum = BigInt(settled.size) * BigInt(kit.PRICE)
assert.deepEqual(await balances(), [before[0] - sum, before[1] + sum])
assert(figures['cut off by a kill'] > 0, 'no kill fell into a purchase')
const gasPayer = kit.account('killed facilitator').address.toLowerCase()
const calls = []
for (let blockNumber = await kit.node.getBlockNumber({ cacheTime: 0 }); blockNumber > firstBlock; blockNumber--) {
  const { transactions } = await kit.node.getBlock({ blockNumber, includeTransactions: true })
  calls.push(...transactions.filter(({ from }) => from === gasPayer).map(({ input }) => input))
}
assert(calls.length > 0 && new Set(calls).size === calls.length, 'our facilitator spent gas twice on one authorisation')
process.exit(0)
