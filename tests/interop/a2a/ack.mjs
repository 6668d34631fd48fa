// What a JavaScript A2A client adds to speak ACK-ID. It shares no code with the Rust side.
import assert from "node:assert/strict"
import crypto from "node:crypto"

import canonicalize from "canonicalize"
import { httpbis } from "http-message-signatures"
import * as jose from "jose"

const digest = (value) => crypto.hash("sha256", canonicalize(value), "base64url")
const KINDS = { message: "message", task: "task", "status-update": "statusUpdate", "artifact-update": "artifactUpdate" }

/** One caller's dealings with one server, one request at a time. */
export class Link {
  /** How many answers have passed the check. */
  verified = 0
  #asked

  /** `me` has `did`, an Ed25519 `jwk` and `credential`; `document` is the server's DID document. */
  constructor(me, document) {
    this.me = me
    this.server = document.id
    this.key = crypto.createPrivateKey({ key: me.jwk, format: "jwk" })
    this.serverKey = crypto.createPublicKey({ key: document.verificationMethod[0].publicKeyJwk, format: "jwk" })
  }

  #jwt(claims) {
    this.#asked = crypto.randomUUID()
    return new jose.SignJWT({ iss: this.me.did, aud: this.server, jti: this.#asked, ...claims })
      .setProtectedHeader({ alg: "EdDSA" })
      .setIssuedAt()
      .setExpirationTime("5m")
      .sign(this.key)
  }

  async #claims(jwt) {
    const expected = { issuer: this.server, audience: this.me.did, algorithms: ["EdDSA"], requiredClaims: ["exp"] }
    return (await jose.jwtVerify(jwt, this.serverKey, expected)).payload
  }

  /** Makes the handshake. `exchange` sends one data part, and yields that of the answer. */
  async greet(exchange) {
    const nonce = crypto.randomUUID()
    const { jwt } = await exchange({ jwt: await this.#jwt({ nonce, vc: this.me.credential }) })
    const claims = await this.#claims(jwt)
    assert.equal(claims.nonce, nonce)
    return claims
  }

  /** Adds `metadata.sig` to the JSON of a message. */
  async sign({ metadata = {}, ...message }) {
    const sig = await this.#jwt({ message, metadataDigest: digest(metadata) })
    return { ...message, metadata: { ...metadata, sig } }
  }

  /** Checks an answer as it came, before the SDK rewrites it. `seq` is its place in a stream. */
  async #check(answer, seq) {
    const result = answer.jsonrpc ? answer.result : answer
    if (answer.error) return
    const [kind, payload] = result.kind ? [KINDS[result.kind], result] : Object.entries(result)[0]
    const { metadata: { sig, ...metadata } = {}, ...rest } = payload
    const claims = await this.#claims(sig)
    assert.deepEqual([claims.inReplyTo, claims.seq], [this.#asked, seq])
    if (kind === "message") assert.deepEqual([claims.message, claims.metadataDigest], [rest, digest(metadata)])
    else assert.equal(claims.eventDigest, digest([kind, rest, metadata]))
    this.verified++
  }

  /** The SDK's `fetchImpl` for signed messages. No answer gets through unchecked. */
  checkingFetch = async (url, init) => {
    const response = await fetch(url, init)
    if (!response.ok) return response
    if (!response.headers.get("content-type").startsWith("text/event-stream")) {
      await this.#check(await response.clone().json())
      return response
    }
    let [buffer, seq] = ["", 0]
    const transform = async (chunk, out) => {
      const events = (buffer + chunk).split("\n\n")
      buffer = events.pop()
      for (const event of events) {
        const data = event.match(/^data: ([^\n]+)/m)
        if (data) await this.#check(JSON.parse(data[1]), seq++)
        out.enqueue(Buffer.from(`${event}\n\n`))
      }
    }
    const text = response.body.pipeThrough(new TextDecoderStream())
    return new Response(text.pipeThrough(new TransformStream({ transform })), response)
  }

  /** The SDK's `fetchImpl` for operations without a message, which need RFC 9421. */
  signingFetch = async (url, { method, body, ...init }) => {
    const added = {
      "signature-agent": `"${this.me.did}"`,
      "ack-credential": this.me.credential.proof.jwt,
      ...(body && { "content-digest": `sha-256=:${crypto.hash("sha256", body, "base64")}:` }),
    }
    const id = await jose.calculateJwkThumbprint(this.me.jwk)
    const { headers } = await httpbis.signMessage(
      {
        key: { id, sign: async (bytes) => crypto.sign(null, bytes, this.key) },
        fields: ["@method", "@target-uri", ...Object.keys(added)],
        params: ["created", "keyid", "nonce"],
        paramValues: { nonce: crypto.randomUUID() },
      },
      { method, url, headers: { ...init.headers, ...added } },
    )
    return fetch(url, { ...init, method, body, headers })
  }
}
