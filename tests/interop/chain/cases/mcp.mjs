// The MCP clients of mppx and of the Python x402 package pay for a tool of ours.
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { evm } from 'mppx/client'
import { McpClient } from 'mppx/mcp/client'
import assert from 'node:assert/strict'
import * as kit from '../kit.mjs'
import { output, seller } from '../programs.mjs'

const { origin, start } = seller('mcp', kit.FACILITATOR)
await start()
const buyer = kit.account('buyer')

async function paysOnce(name, buy) {
  const before = await kit.balance(buyer.address)
  const { text, transaction } = await buy()
  assert.equal(text, 'sunny')
  assert.equal((await kit.node.getTransactionReceipt({ hash: transaction })).status, 'success')
  assert.equal(before - (await kit.balance(buyer.address)), BigInt(kit.PRICE))
  console.log(`ok   ${name}: the tool is paid for once`)
}

for (const path of ['/mcp', '/mcp-error'])
  await paysOnce(`mppx at ${path}`, async () => {
    const client = new Client({ name: 'buyer', version: '1' })
    await client.connect(new StreamableHTTPClientTransport(new URL(path, origin)))
    McpClient.wrap(client, { methods: [evm.charge({ account: buyer, authorization: kit.DOMAIN })] })
    assert.equal((await client.listTools()).tools.length, 1)
    const { content, receipt } = await client.callTool({ name: 'report', arguments: { city: 'Oslo' } })
    await client.close()
    return { text: content[0].text, transaction: receipt.reference }
  })
await paysOnce('python x402', () => output(process.env.BED_PYTHON, ['buy_tool.py', `${origin}/mcp`, kit.keyOf('buyer')]))
process.exit(0)
