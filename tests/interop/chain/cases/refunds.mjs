// `ack sales refund` returns x402 and MPP sales on the chain, through each facilitator, and once.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { clients } from '../buy.mjs'
import * as kit from '../kit.mjs'
import { output, program, scratch, seller } from '../programs.mjs'

const [buyer, price] = [kit.account('refunded buyer'), BigInt(kit.PRICE)]
const [books, folder, key] = ['books.db', 'agent', 'seller.key'].map((name) => `${scratch}/${name}`)
const ack = (...words) => output(program('ack'), [...words, '--agent', folder, '--json'])
const sales = (...words) => ack('sales', ...words, '--books', books)
const ways = [['v2', kit.OUR_FACILITATOR], ['mpp', kit.FACILITATOR]]

writeFileSync(key, kit.keyOf('seller'))
await ack('identity', 'new')
await kit.mint(buyer.address, 2n * price)
const shop = seller('refunding', kit.FACILITATOR, '--books', books)
await shop.start()
for (const [protocol] of ways) assert.equal((await (await clients[protocol](buyer, fetch))(`${shop.origin}/any`)).status, 200)
assert.equal(await kit.balance(buyer.address), 0n)

const { entries } = await sales()
for (const [n, [, facilitator]] of ways.entries()) {
  const refund = () => sales('refund', entries[n].payment, '--evm-key', key, '--facilitator', facilitator, '--node', kit.RPC)
  const first = await refund()
  assert.deepEqual(await refund(), first)
  assert.equal((await kit.node.getTransactionReceipt({ hash: first.refunds[0].settlement })).status, 'success')
  assert.equal(await kit.balance(buyer.address), BigInt(n + 1) * price)
}
assert.deepEqual((await sales('--kind', 'sale')).entries.map(({ state }) => state), ['refunded', 'refunded'])
process.exit(0)
