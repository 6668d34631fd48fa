// Cloudflare's `web-bot-auth` package signs for `ack proxy`, and verifies what `ack call` signs.
import assert from "node:assert/strict"
import { execFile, spawn } from "node:child_process"
import { createHash, generateKeyPairSync } from "node:crypto"
import { once } from "node:events"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { after, test } from "node:test"
import { promisify } from "node:util"

import { verify as verifyMessage } from "http-message-sig"
import * as bots from "web-bot-auth"
import { signerFromJWK, verifierFromJWK } from "web-bot-auth/crypto"

const ACK = process.argv[2]
const DIRECTORY = bots.HTTP_MESSAGE_SIGNATURES_DIRECTORY
const folder = mkdtempSync(join(tmpdir(), "ack-bots-"))
const ack = async (...words) => (await promisify(execFile)(ACK, words, { cwd: folder })).stdout

async function serve(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1").unref()
  await once(server, "listening")
  return { server, origin: `http://127.0.0.1:${server.address().port}` }
}

async function newBot() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519")
  const signer = await signerFromJWK(privateKey.export({ format: "jwk" }))
  const keys = [{ ...publicKey.export({ format: "jwk" }), kid: signer.keyid, nbf: Date.now() }]
  const { origin } = await serve((request, response) => {
    response.writeHead(request.url === DIRECTORY ? 200 : 404, { "content-type": bots.MediaType.HTTP_MESSAGE_SIGNATURES_DIRECTORY })
    response.end(JSON.stringify({ keys }))
  })
  async function sign(path, { agent = `"${origin}"`, ...options } = {}) {
    const headers = { "signature-agent": agent }
    const times = { created: new Date(), expires: new Date(Date.now() + 3_600_000) }
    return { ...headers, ...(await bots.signatureHeaders(new Request(site + path, { headers }), signer, { ...times, ...options })) }
  }
  return { origin, sign }
}

const upstream = await serve((request, response) => response.end(JSON.stringify(request.headers)))
const [listed, unlisted] = [await newBot(), await newBot()]
const { server: spare, origin: site } = await serve()
await once(spare.close(), "close")
await ack("identity", "new", "--agent", "agent", "--did", site)
writeFileSync(
  join(folder, "proxy.toml"),
  `origin = "${site}"
listen = "${new URL(site).host}"
upstream = "${upstream.origin}"
trust = "any"
allow_loopback = true
key_directory = true
route = [
  { path = "/bots", price = "free", web_bot_auth = ["${listed.origin}"] },
  { path = "/all", price = "free", web_bot_auth = "any", anonymous = true },
  { path = "/optional", price = "free", anonymous = true },
  { path = "/peers", price = "free" },
]`,
)
const proxy = spawn(ACK, ["--json", "proxy", "--config", "proxy.toml"], { cwd: folder, stdio: ["ignore", "pipe", "ignore"] })
process.on("exit", () => proxy.kill())
after(async () => {
  proxy.kill()
  await once(proxy, "exit")
  rmSync(folder, { recursive: true })
})
assert.equal(JSON.parse((await once(proxy.stdout, "data"))[0]).origin, site)

/** The status, and whom the upstream was told of or else why the proxy refused. */
async function get(path, headers) {
  const response = await fetch(site + path, { headers })
  const body = await response.json()
  return [response.status, body.code ?? body["ack-bot"] ?? body["ack-caller"] ?? "nobody"]
}

test("the package's signature lets a listed bot in, once", async () => {
  const headers = await listed.sign("/bots")
  assert.deepEqual(await get("/bots", headers), [200, listed.origin])
  assert.deepEqual(await get("/bots", headers), [401, "proof_replayed"])
  assert.deepEqual(await get("/bots", await unlisted.sign("/bots")), [403, "not_trusted"])
  assert.deepEqual(await get("/bots", await unlisted.sign("/bots", { agent: `"${listed.origin}"` })), [401, "signature_invalid"])
})

test("its other forms are read", async () => {
  for (const options of [
    { agent: `sig1="${listed.origin}"` },
    { components: ["@authority", "@method", "@path", "signature-agent"] },
    { components: ["@method", "@target-uri", "signature-agent"] },
  ]) {
    assert.deepEqual(await get("/bots", await listed.sign("/bots", options)), [200, listed.origin])
  }
})

test("a bot is no peer, and gets no 401 where a proof is optional", async () => {
  assert.deepEqual(await get("/peers", await listed.sign("/peers")), [401, "proof_invalid"])
  assert.deepEqual(await get("/optional", await listed.sign("/optional")), [200, "nobody"])
  const headers = await unlisted.sign("/all")
  assert.deepEqual(await get("/all", headers), [200, unlisted.origin])
  assert.deepEqual(await get("/all", { ...headers, "ack-bot": listed.origin }), [200, "nobody"])
})

/** The key of a directory, once the package has verified the directory's own signature. */
async function keyOf(origin) {
  const request = new Request(origin + DIRECTORY)
  const response = await fetch(request)
  const text = await response.text()
  const [key] = JSON.parse(text).keys
  assert.equal(response.headers.get("content-type"), bots.MediaType.HTTP_MESSAGE_SIGNATURES_DIRECTORY)
  assert.equal(response.headers.get("content-digest"), `sha-256=:${createHash("sha256").update(text).digest("base64")}:`)
  assert.equal(key.kid, await bots.jwkToKeyID(key, bots.helpers.WEBCRYPTO_SHA256, bots.helpers.BASE64URL_DECODE))
  const verifier = await verifierFromJWK(key)
  await verifyMessage({ request, response }, (data, signature, parameters) => {
    assert.deepEqual([parameters.tag, parameters.keyid], ["http-message-signatures-directory", key.kid])
    return verifier(data, signature)
  })
  return key
}

test("the package verifies our directory, and our requests with its key", async () => {
  const { origin } = await serve(async ({ method, url, headers }, response) => {
    try {
      const agent = JSON.parse(headers["signature-agent"])
      await bots.verify({ method, url: origin + url, headers }, await verifierFromJWK(await keyOf(agent)))
      response.end(agent)
    } catch (error) {
      response.end(`refused: ${error.message}`)
    }
  })
  for (const body of [[], ["-d", '{"a":1}']]) {
    assert.equal((await ack("call", `${origin}/x?y=1`, ...body, "--agent", "agent", "--sign-as-bot")).trim(), site)
  }
  assert.match(await ack("call", origin, "--agent", "agent"), /^refused/)
  const seen = JSON.parse(await ack("call", `${site}/peers`, "--agent", "agent", "--sign-as-bot"))
  assert.match(seen["ack-caller"], /^did:web:/)
})
