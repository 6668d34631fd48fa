// Usage: node sdk.mjs JSON. Does one thing with the published SDK, and prints the result as JSON.
import * as ack from "agentcommercekit"

const resolver = ack.getDidResolver()
const verdict = (check) => check.then(() => "valid", (error) => error.constructor.name)

async function party(privateKey) {
  const keypair = await ack.generateKeypair("secp256k1", privateKey && Buffer.from(privateKey.slice(2), "hex"))
  return { did: ack.createDidKeyUri(keypair), signer: ack.createJwtSigner(keypair) }
}

const commands = {
  // A seller's quote with this one option.
  async quote({ option }) {
    const { did, signer } = await party()
    const request = { id: crypto.randomUUID(), expiresAt: new Date(Date.now() + 900_000), paymentOptions: [option] }
    return ack.createSignedPaymentRequest(request, { issuer: did, signer, algorithm: "ES256K" })
  },

  // What the client of the SDK's demo posts to a receipt service.
  async payload({ privateKey, claims }) {
    const { signer } = await party(privateKey)
    return { payload: await ack.createJwt(claims, { issuer: claims.payerDid, signer }, { alg: "ES256K" }) }
  },

  async verify({ issuer, credentials, receipts }) {
    const owned = { resolver, trustedIssuers: [issuer], verifiers: [ack.getControllerClaimVerifier()] }
    const credential = async (shown) =>
      ack.verifyParsedCredential(ack.isJwtString(shown) ? await ack.parseJwtCredential(shown, resolver) : shown, owned)
    const receipt = (shown) => ack.verifyPaymentReceipt(shown, { resolver, trustedReceiptIssuers: [issuer] })
    return Promise.all([...credentials.map(credential), ...receipts.map(receipt)].map(verdict))
  },
}

const input = JSON.parse(process.argv[2])
console.log(JSON.stringify(await commands[input.command](input)))
