// The official sellers settle through our facilitator. Left out are the cases that they fail with
// any facilitator, and the refusals that they make before they ask one.
import * as kit from '../kit.mjs'
import { check } from '../programs.mjs'

const only = 'pays|twenty purchases|replay|^twenty copies are|signer|empty wallet|expired|not yet valid|too little'
const sent = () => kit.node.getTransactionCount(kit.account('our facilitator'))
const before = await Promise.all([sent(), kit.balance(kit.account('seller').address)])
let passed = true
for (const [path, protocol, cases] of [['v2', 'v2', only], ['v1', 'v1', only], ['v2-upfront', 'v2', 'pays once|copies'], ['mpp', 'mpp', 'pays once|replay']]) {
  console.log(`/${path}`)
  const sellers = kit.SELLERS_WITH_OURS
  passed = (await check('--url', `${sellers}/${path}`, '--runs', `${sellers}/runs`, '--with', protocol, '--only', cases)) && passed
}
const transactions = (await sent()) - before[0]
const sales = Number((await kit.balance(kit.account('seller').address)) - before[1]) / Number(kit.PRICE)
console.log(`${sales} sales took ${transactions} transactions`)
process.exit(passed && sales === transactions ? 0 : 1)
