import { hash } from "node:crypto"

/** Gives whole numbers below a limit, which depend on the seed alone. */
export function dice(seed) {
  let rolls = 0
  return (limit) => hash("sha256", `${seed} ${rolls++}`, "buffer").readUInt32BE() % limit
}
