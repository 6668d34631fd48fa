// Floods under a memory cap. The agent dies if it takes more than the cap.
import { execFileSync } from "node:child_process"
import fs from "node:fs"
import net from "node:net"

import * as kit from "../../peer/kit.mjs"

const { assert, assertStatus, call } = kit
const MiB = 1 << 20

/** An agent that may allocate `cap` MiB, and a caller whose document it has read before. */
async function capped(cap) {
  const agent = await kit.startAgent({ trust: false, flags: ["--cache-seconds", "0"] })
  execFileSync("prlimit", [`--pid=${agent.child.pid}`, `--data=${cap * MiB}`, "--core=0"])
  const known = await kit.webParty()
  const servesKnown = async () => assertStatus(await call(known, agent, { method: "POST", body: "hello" }), 200)
  const survived = async () => {
    await servesKnown()
    const peak = /VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${agent.child.pid}/status`, "utf8"))[1]
    console.log(`      peak ${Math.ceil(peak / 1024)} MiB resident, under a cap of ${cap}`)
  }
  await servesKnown()
  return { agent, servesKnown, survived }
}

/** Starts a POST to the A2A endpoint, which reads a body before it knows the caller. */
function upload(agent, framing) {
  const socket = net.connect(new URL(agent.address).port, "127.0.0.1").on("error", () => {})
  kit.onExit(() => socket.destroy())
  const status = new Promise((done) => {
    socket.once("data", (head) => done(Number(head.toString().split(" ")[1])))
    socket.once("close", () => done("closed"))
  })
  const write = (bytes) => new Promise((done) => socket.write(bytes, (error) => done(!error)))
  write(`POST /a2a HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n${framing}\r\n\r\n`)
  return { socket, status, write }
}

/** Runs `job` `count` times, `width` at a time. */
async function repeat(count, width, job) {
  let next = 0
  const worker = async () => {
    while (next < count) await job(next++)
  }
  await Promise.all(Array.from({ length: width }, worker))
}

/** A party of its own for each `n`, all with one key, whose document `page` serves. */
function stranger(party, host, n, page) {
  const did = `${kit.ack.createDidWebUri(host.origin)}:${n}`
  host.pages.set(`/${n}/did.json`, (response) => page(response, did))
  return { ...party, did }
}

export default {
  async "huge bodies are refused, whether or not they state their size"() {
    const { agent, survived } = await capped(256)
    assert.equal(await upload(agent, `content-length: ${2 ** 40}`).status, 413)
    const chunk = Buffer.from(`100000\r\n${" ".repeat(MiB)}\r\n`)
    await repeat(64, 8, async () => {
      const { write, status } = upload(agent, "transfer-encoding: chunked")
      let sent = 0
      while (sent < 1024 && (await write(chunk))) sent++
      assert.ok(sent < 1024, "a gibibyte was taken in")
      assert.ok([413, "closed"].includes(await status))
    })
    await survived()
  },

  async "large bodies that stall share one budget, and small ones still pass"() {
    const { agent, servesKnown, survived } = await capped(768)
    const nearlyAll = Buffer.alloc(4 * MiB - 1, " ")
    const uploads = Array.from({ length: 400 }, () => upload(agent, `content-length: ${4 * MiB}`))
    await Promise.all(uploads.map(({ write }) => write(nearlyAll)))
    await servesKnown()
    for (const { write } of uploads) write(" ")
    const statuses = await Promise.all(uploads.map(({ status }) => status))
    assert.ok(statuses.includes(200), "none was read to its end")
    assert.ok(statuses.some((status) => status === 503 || status === "closed"), "none was turned away")
    const body = `${nearlyAll} `
    assertStatus(await call(await kit.keyParty(), agent, { method: "POST", body }), 200)
    await survived()
  },

  async "dense JSON from strangers does not multiply in memory"() {
    const { agent, survived } = await capped(768)
    const [party, host] = [await kit.keyParty(), await kit.site()]
    for (const [count, bytes] of [[4, 3_000_000], [8, 1_000_000], [200, 45_000]]) {
      const dense = Array(Math.floor(bytes / 7)).fill({ "": 0 })
      // A call is kept for as long as its sender's host keeps silent.
      let silence
      const page = (response) => (silence ??= kit.sleep(1500)).then(() => response.writeHead(503).end())
      await repeat(count, count, async (n) => {
        const from = stranger(party, host, `${count}-${n}`, page)
        const [inToken, inBody] = n % 2 ? [dense, []] : [[], dense]
        const jwt = kit.rawJwt(from, { ...kit.freshClaims(from, agent), nonce: "n", inToken })
        const parts = [{ kind: "data", data: { jwt, inBody } }]
        const { text } = await kit.rpc(agent, kit.textMessage({ parts }))
        assert.match(text, /too_large|overloaded|did_unavailable/)
      })
    }
    await survived()
  },

  async "callers whose DID host keeps silent are told to retry, and a known caller is served"() {
    const { agent, servesKnown, survived } = await capped(256)
    const [party, host] = [await kit.keyParty(), await kit.site()]
    const signed = (_, n) => kit.signedRequest(stranger(party, host, n, () => {}), agent)
    const requests = await Promise.all(Array.from({ length: 400 }, signed))
    const flood = Promise.all(requests.map((request) => kit.send(agent, request)))
    await kit.sleep(500)
    await servesKnown()
    for (const response of await flood) assertStatus(response, 503)
    await survived()
  },

  async "a flood of distinct DIDs with large documents does not fill memory"() {
    const { agent, servesKnown, survived } = await capped(192)
    const [party, host] = [await kit.keyParty(), await kit.site()]
    const padding = "x".repeat(255 * 1024)
    const authentication = [{ id: "#key", type: "JsonWebKey", publicKeyJwk: party.publicJwk }]
    const page = (response, id) => response.end(JSON.stringify({ id, authentication, padding }))
    await repeat(1000, 8, async (n) => {
      assertStatus(await call(stranger(party, host, n, page), agent), 200)
      if (n % 100 === 0) await servesKnown()
    })
    await survived()
  },
}
