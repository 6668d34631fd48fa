// A Redis server on loopback that can be killed and started again.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { writeFileSync } from "node:fs"

import { freePort, onExit, scratch, sleep } from "../peer/kit.mjs"

export async function startRedis(settings = "--appendonly yes --appendfsync always") {
  const port = await freePort()
  const args = `--bind 127.0.0.1 --port ${port} ${settings}`.split(" ")
  const cwd = scratch()
  let child
  const start = () =>
    new Promise((ready, fail) => {
      child = spawn("redis-server", args, { cwd }).on("error", fail)
      child.on("exit", () => fail(new Error("Redis did not start")))
      child.stdout.on("data", (log) => /Ready to accept/.test(log) && ready())
    })
  const kill = async () => child.kill("SIGKILL") && once(child, "exit")
  onExit(kill)
  await start()
  return { url: `redis://127.0.0.1:${port}`, start, kill }
}

/** A primary, two replicas and a sentinel. `kill` ends the primary, and `start` waits for the next. */
export async function startWithSentinel() {
  // The rights that docs/stores.md lists.
  const user = "agent on >hunter2 ~ack:* +eval +evalsha +get +set +info +config|get +role +wait"
  const settings = `--appendonly yes --appendfsync always --repl-diskless-sync-delay 0 --user ${user}`
  const primary = await startRedis(settings)
  const primaryPort = new URL(primary.url).port
  for (const _ of [1, 2]) await startRedis(`${settings} --replicaof 127.0.0.1 ${primaryPort}`)
  const ask = (port, ...words) => execFileSync("redis-cli", ["-p", port, ...words], { encoding: "utf8" })
  while (ask(primaryPort, "INFO").match(/state=online/g)?.length !== 2) await sleep(50)

  const [port, silent, file] = [await freePort(), await freePort(), `${scratch()}/sentinel.conf`]
  const watch = `sentinel monitor shop 127.0.0.1 ${primaryPort} 1\nsentinel down-after-milliseconds shop 2000`
  writeFileSync(file, `bind 127.0.0.1\nport ${port}\nrequirepass secret\n${watch}\n`)
  const sentinel = spawn("redis-server", [file, "--sentinel"])
  onExit(async () => sentinel.kill("SIGKILL"))
  let log = ""
  sentinel.stdout.on("data", (text) => (log += text))
  const logs = async (pattern, times) => {
    while ((log.match(pattern)?.length ?? 0) < times) await sleep(50)
  }
  await logs(/\+slave /g, 2)
  // The first sentinel in the URL is down.
  const query = `sentinel=shop&node=127.0.0.1:${port}&sentinel_password=secret&wait=1`
  const url = `redis://agent:hunter2@127.0.0.1:${silent}?${query}`
  return { url, kill: primary.kill, start: () => logs(/\+switch-master/g, 1) }
}
