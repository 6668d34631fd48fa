// What an operator meets: a disk that takes no more, a second process, an unsafe Redis.
import { execFileSync } from "node:child_process"

import * as kit from "../../peer/kit.mjs"
import { startRedis } from "../redis.mjs"

const { assert, assertRefused, assertStatus, startAgent } = kit

const onStore = (store) => startAgent({ trust: false, flags: ["--store", store] })

/** What an agent logs as it starts. */
async function startLog(agent) {
  let log = ""
  await agent.kill()
  const started = agent.start()
  agent.child.stderr.on("data", (chunk) => (log += chunk))
  await started
  return log
}

export default {
  async "while the disk takes no writes the answer is 503, and afterwards the receipt works"() {
    const agent = await onStore(`file:${kit.scratch()}`)
    const payer = await kit.keyParty()
    const { quote, present } = await kit.quoted(agent, undefined, { target: "/bearer" })
    const receipt = await kit.receiptFor(quote, payer)
    const limitFiles = (size) => execFileSync("prlimit", [`--pid=${agent.child.pid}`, `--fsize=${size}:`])

    limitFiles(0)
    for (const pause of [0, 600]) {
      await kit.sleep(pause)
      await assertRefused(agent, () => present(receipt), 503)
    }
    limitFiles("unlimited")
    let response = await present(receipt)
    for (let tries = 0; response.status === 503 && tries < 100; tries++) {
      await kit.sleep(100)
      response = await present(receipt)
    }
    assertStatus(response, 200)
    await assertRefused(agent, () => present(receipt), 409)
  },

  async "a second process on a folder is told so"() {
    const store = `file:${kit.scratch()}`
    await onStore(store)
    await assert.rejects(onStore(store), /in use/)
  },

  async "a Redis that would forget is warned of, and a durable one is not"() {
    const forgetful = await startRedis("--maxmemory 100mb --maxmemory-policy allkeys-lru")
    const log = await startLog(await onStore(forgetful.url))
    assert.match(log, /set maxmemory-policy noeviction/)
    assert.match(log, /set appendonly yes/)
    assert.doesNotMatch(await startLog(await onStore((await startRedis()).url)), /Redis/)
  },
}
