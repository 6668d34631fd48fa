// Sells /report for a cent. The arguments are its address, the facilitator's URL and the payee.
import { HTTPFacilitatorClient } from '@x402/core/server'
import { ExactEvmScheme } from '@x402/evm/exact/server'
import { paymentMiddleware, x402ResourceServer } from '@x402/express'
import express from 'express'

const [address, url, payTo] = process.argv.slice(2)
const [host, port] = address.split(':')
const network = 'eip155:84532'
const server = new x402ResourceServer(new HTTPFacilitatorClient({ url })).register(network, new ExactEvmScheme())
const routes = { '/report': { accepts: { scheme: 'exact', price: '$0.01', network, payTo } } }
express()
  .get('/report', paymentMiddleware(routes, server), (_, res) => res.json({ report: 'sunny' }))
  .listen(Number(port), host)
