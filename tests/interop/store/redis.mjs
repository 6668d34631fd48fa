// A Redis server on loopback that can be killed and started again.
import { spawn } from "node:child_process"
import { once } from "node:events"

import { freePort, onExit, scratch } from "../peer/kit.mjs"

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
