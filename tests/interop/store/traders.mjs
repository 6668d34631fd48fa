import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"

import { assert, onExit } from "../peer/kit.mjs"

/** A process that can be killed and started again. Each fact that it prints goes to `hear`. */
export function trader(program, args, hear, greet = () => {}) {
  let child, closed
  /** Gives what the process said when it was ready. */
  const start = async (...moreArgs) => {
    child = spawn(program, [...args, ...moreArgs], { stdio: ["pipe", "pipe", "inherit"] })
    closed = once(child, "close")
    child.stdin.on("error", () => {})
    greet()
    const ready = new Promise((resolve) =>
      createInterface(child.stdout).on("line", (line) => {
        const [[fact, detail]] = Object.entries(JSON.parse(line))
        fact === "ready" ? resolve(detail) : hear(fact, detail)
      }),
    )
    const said = await Promise.race([ready, closed.then(() => null)])
    assert.ok(said, `the ${args[0]} did not start`)
    return said
  }
  const kill = async () => child?.kill("SIGKILL") && closed
  const crash = async () => assert.equal((await kill())[1], "SIGKILL", `the ${args[0]} ended by itself`)
  onExit(kill)
  return { start, crash, send: (line) => child.stdin.write(`${line}\n`) }
}
