// The metered calls that a buyer intends, what was seen to happen to each, and what each may cost.
import { assert } from "../peer/kit.mjs"

/** An amount such as "0.25" or "0.25 USD", in units of 10^-18. */
export function exact(amount) {
  const [, whole, fraction = ""] = amount.match(/^(\d+)(?:\.(\d{1,18}))?(?: USD)?$/)
  return BigInt(whole + fraction.padEnd(18, "0"))
}

export const total = (rows) => rows.reduce((sum, row) => sum + exact(row.amount), 0n)

/** The rates of `metered-trader`, which reports a call's number as its input. */
const priceOf = ({ call, output }) =>
  (BigInt(call) * exact("0.07")) / 1_000_000_000n + (BigInt(output) * exact("0.60")) / 1000n

export class Calls {
  all = []
  open = new Set()

  /** A call that takes `lease` seconds may have lost its reservation, as if its seller had died. */
  constructor(lease) {
    this.lease = lease * 1000
  }

  /** Half are POSTs and a quarter are streams. A tenth of the streams are left, and of the rest fail. */
  add(roll) {
    const [number, output, isStream, isOdd] = [this.all.length + 1, 1 + roll(8), roll(4) === 0, roll(10) === 0]
    const [hangsUp, fails] = [isStream && isOdd, !isStream && isOdd]
    const target = `/${isStream ? "stream" : "whole"}?call=${number}&output=${output}&status=${fails ? 500 : 200}`
    const call = { call: number, method: roll(2) ? "GET" : "POST", target, output, isStream, hangsUp, fails, runs: 0 }
    this.all.push(Object.assign(call, { begun: Date.now() }))
    this.open.add(call)
    return call
  }

  hear = (fact, { call: number, ...detail }) => {
    const call = this.all[number - 1]
    if (fact === "ran") call.runs++
    else if (fact === "failed") call.error = detail.error
    else this.open.delete(Object.assign(call, { outcome: fact, isSlow: Date.now() - call.begun > this.lease, ...detail }))
  }

  /** Fails unless each of the seller's `charges` is owed, and all that is owed was charged. */
  audit(charges) {
    for (const call of this.all) call.charges = []
    for (const charge of charges) this.all[charge.units.match(/(\d+) input/)[1] - 1].charges.push(charge)
    const isWhole = (call) => (call.isStream ? tokens(call) === call.output : call.text === String(call.call))
    const tokens = (call) => call.text?.match(/^data: token$/gm)?.length ?? 0
    const isServed = (call) => call.status === 200 && isWhole(call)
    const isShort = (call) => isServed(call) && total(call.charges) < priceOf(call)
    const mayLapse = (call) => call.seller || call.isSlow
    const isCut = (call) => call.text?.includes("balance_exhausted")
    const isLost = (call) => call.outcome === "unanswered"
    const isAsTold = ({ told: [id, amount], charges }) =>
      total(charges.filter((charge) => charge.id.endsWith(id))) === exact(amount)
    const faults = {
      "never ended": (call) => !call.outcome,
      "given a wrong answer": (call) =>
        call.status && (call.fails ? call.status !== 500 : !isServed(call) && !call.hangsUp && !isCut(call)),
      "charged more than their price": (call) => total(call.charges) > priceOf(call),
      "charged less, with no seller killed": (call) => isShort(call) && !mayLapse(call),
      "left for free, with no seller killed": (call) => call.hangsUp && tokens(call) && !call.charges.length && !mayLapse(call),
      "charged for a failure": (call) => call.fails && call.charges.length,
      "charged for no answer": (call) => isLost(call) && !call.isStream && call.charges.length,
      "told another charge than the books have": (call) => call.told && !isAsTold(call),
      "told no charge, with no seller killed": (call) => call.status && !call.told && !call.hangsUp && !mayLapse(call),
      "GETs lost": (call) => isLost(call) && call.method === "GET",
      "POSTs charged twice": (call) => call.method === "POST" && call.charges.length > 1,
    }
    for (const [fault, has] of Object.entries(faults)) {
      const calls = this.all.filter(has)
      if (calls.length) console.error(`${calls.length} calls: ${fault}`, JSON.stringify(calls.slice(0, 3)))
    }
    assert.ok(!Object.values(faults).some((has) => this.all.some(has)), "a promise was broken")
    const count = (has) => this.all.filter(has).length
    return {
      calls: this.all.length,
      "open at a kill of a seller": count((call) => call.seller),
      "open at a kill of the buyer": count((call) => call.buyer),
      "served below their price, after a seller's kill": count((call) => isShort(call) && call.seller),
      "served below their price, after a stall": count((call) => isShort(call) && !call.seller),
      "whole POSTs lost, at no charge": count((call) => isLost(call) && !call.isStream),
      "streamed POSTs lost": count((call) => isLost(call) && call.isStream),
      "streams that the balance cut short": count(isCut),
    }
  }
}
