// Starts programs, ours among them, and sees to it that they end with this process.
import { spawn } from 'node:child_process'
import { generateKeyPairSync } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import * as kit from './kit.mjs'

export const scratch = mkdtempSync(`${tmpdir()}/ack-chain-`)
export const program = (name) => `${process.env.ACK_BIN}/${name}`

const running = new Set()
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL')
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 })
})
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1))

export function start(command, args, env = {}, stdout = 'ignore') {
  const child = spawn(command, args, { stdio: ['ignore', stdout, 'inherit'], env: { ...process.env, ...env } })
  running.add(child)
  return child.on('exit', () => running.delete(child))
}

export async function kill(child) {
  if (running.has(child) && child.kill('SIGKILL')) await once(child, 'exit')
}

/** Runs a program to its end, and gives the JSON that it printed. */
export async function output(command, args) {
  const child = start(command, args, {}, 'pipe')
  const [text, [status]] = await Promise.all([child.stdout.toArray(), once(child, 'exit')])
  if (status !== 0) throw new Error(`${command} exited with ${status}: ${text.join('')}`)
  return JSON.parse(text.join(''))
}

/** Waits until `answers` no longer throws. */
export async function until(child, answers) {
  for (let tries = 0; running.has(child) && tries < 6000; tries++) {
    if (await answers().then(() => true, () => false)) return child
    await sleep(10)
  }
  throw new Error(`${child.spawnfile} did not start`)
}

/** Runs check.mjs, and says whether all of its cases passed. */
export async function check(...args) {
  return (await once(start('node', ['check.mjs', ...args], {}, 'inherit'), 'exit'))[0] === 0
}

/** `ack serve`: a facilitator that pays gas from the account `name`, and a ledger with play money. */
export function services(name, origin) {
  const config = `${scratch}/${name}.toml`
  writeFileSync(config, `
origin = "${origin}"
listen = "${new URL(origin).host}"
allow_loopback = true
receipts = {}
payments = { payers = "any" }
ledger = { play_money = ["1 USD"] }

[[evm]]
rpc = "${kit.RPC}"
chain_id = ${kit.CHAIN_ID}
confirmations = 1
tokens = [{ currency = "USDC", address = "${kit.TOKEN}", decimals = 6 }]

[facilitator]
key = "${kit.keyOf(name)}"
recipients = ["${kit.account('seller').address}"]
minimum = ["0.001 USDC"]
`)
  const serve = () => start(program('ack'), ['serve', '--config', config], { RUST_LOG: 'warn' })
  return { config, start: () => until(serve(), () => fetch(`${origin}/healthz`)) }
}

/** The conformance agent, whose `/any` sells by ACK, x402 and MPP. Each name keeps its key and store. */
export function seller(name, facilitator, ...flags) {
  const [port, files] = [kit.PORT + 3, `${scratch}/${name}`]
  const origin = `http://localhost:${port}`
  const key = JSON.stringify(generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' }))
  if (!existsSync(`${files}.jwk`)) writeFileSync(`${files}.jwk`, key, { mode: 0o600 })
  const args = [
    ...['--port', port, '--origin', origin, '--key', `${files}.jwk`, '--store', `file:${files}`],
    ...['--receipt-issuer', `did:web:${encodeURIComponent(new URL(kit.SERVICES).host)}`, '--allow-loopback'],
    ...['--facilitator', facilitator, '--rpc', kit.RPC, '--pay-to', kit.account('seller').address, ...flags],
  ]
  return { origin, start: () => until(start(program('conformance-agent'), args), () => fetch(`${origin}/open`)) }
}
