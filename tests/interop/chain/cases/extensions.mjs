// The official extensions read our signed offers and receipts, our listing and a payment identifier.
import { extractDiscoveryInfo, validateDiscoveryExtension } from '@x402/extensions/bazaar'
import * as signed from '@x402/extensions/offer-receipt'
import * as identifier from '@x402/extensions/payment-identifier'
import assert from 'node:assert/strict'
import { createHash, generateKeyPairSync, randomUUID, sign } from 'node:crypto'
import { clients } from '../buy.mjs'
import * as kit from '../kit.mjs'
import { seller } from '../programs.mjs'

const { origin, start } = seller('extensions', kit.FACILITATOR)
await start()
const [url, buyer] = [`${origin}/signed`, kit.account('buyer')]
const before = await kit.balance(buyer.address)

// A caller with an identity: a did:key that signs each request by RFC 9421.
const { publicKey, privateKey } = generateKeyPairSync('ed25519')
const { crv, kty, x } = publicKey.export({ format: 'jwk' })
let did = ''
for (let rest = BigInt(`0xed01${Buffer.from(x, 'base64url').toString('hex')}`); rest; rest /= 58n)
  did = '123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz'[Number(rest % 58n)] + did
did = `did:key:z${did}`
function signing(input, init) {
  const request = new Request(input, init)
  const keyid = createHash('sha256').update(JSON.stringify({ crv, kty, x })).digest('base64url')
  const parameters = `("@method" "@target-uri" "signature-agent");created=${Math.floor(Date.now() / 1000)};keyid="${keyid}";nonce="${randomUUID()}"`
  const base = `"@method": GET\n"@target-uri": ${request.url}\n"signature-agent": "${did}"\n"@signature-params": ${parameters}`
  request.headers.set('signature-agent', `"${did}"`)
  request.headers.set('signature-input', `ack=${parameters}`)
  request.headers.set('signature', `ack=:${sign(null, Buffer.from(base), privateKey).toString('base64')}:`)
  return fetch(request)
}

// The verifiers fetch the key from the seller's DID document.
const required = kit.decode((await fetch(url)).headers.get('payment-required'))
const [offer] = signed.extractOffersFromPaymentRequired(required)
assert.equal((await signed.verifyOfferSignatureJWS(offer)).amount, kit.PRICE)
assert.deepEqual(signed.findAcceptsObjectFromSignedOffer(offer, required.accepts), required.accepts[0])
for (const [through, ack] of [[signing, { agent: did }], [fetch, undefined]]) {
  const response = await (await clients.v2(buyer, through))(url)
  const receipt = signed.extractReceiptFromResponse(response)
  const payload = await signed.verifyReceiptSignatureJWS(receipt)
  assert.deepEqual(payload.ack, ack)
  assert(signed.verifyReceiptMatchesOffer(receipt, signed.decodeSignedOffers([offer])[0], [buyer.address]))
  assert.equal((await kit.node.getTransactionReceipt({ hash: payload.transaction })).status, 'success')
}
console.log('ok   offer-receipt: the offer and the receipts verify, and name only a verified caller')

const { items } = await (await fetch(`${origin}/discovery/resources`)).json()
assert.deepEqual([items[0].resource, items[0].accepts], [url, required.accepts])
for (const { bazaar } of [required.extensions, items[0].extensions]) assert.deepEqual(validateDiscoveryExtension(bazaar), { valid: true })
const found = extractDiscoveryInfo({ x402Version: 2, resource: required.resource, extensions: required.extensions }, required.accepts[0])
assert.deepEqual([found.resourceUrl, found.method], [url, 'GET'])
console.log('ok   bazaar: the listing is valid, in the 402 and in the catalogue')

let payment
function identifying(input, init) {
  const request = new Request(input, init)
  if (!request.headers.has('payment-signature')) return fetch(request)
  payment = kit.decode(request.headers.get('payment-signature'))
  identifier.appendPaymentIdentifierToExtensions(payment.extensions)
  assert.deepEqual(identifier.validatePaymentIdentifier(payment.extensions['payment-identifier']), { valid: true })
  return send(payment)
}
const send = (payment) => fetch(url, { headers: { 'payment-signature': kit.encode(payment) } })
const [first, again] = [await (await clients.v2(buyer, identifying))(url), await send(payment)]
assert.deepEqual([again.headers.get('idempotent-replayed'), await again.text()], ['true', await first.text()])
assert.equal((await send({ ...payment, extensions: {} })).status, 409)
console.log('ok   payment-identifier: only its holder gets the answer again')

assert.equal(before - (await kit.balance(buyer.address)), 3n * BigInt(kit.PRICE))
process.exit(0)
