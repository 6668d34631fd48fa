// Prints the code that deploys Token.sol.
import fs from "node:fs"
import solc from "solc"

const content = fs.readFileSync(new URL("Token.sol", import.meta.url), "utf8")
const compiler = { viaIR: true, optimizer: { enabled: true }, evmVersion: "cancun" }
const settings = { ...compiler, outputSelection: { "*": { "*": ["evm.bytecode.object"] } } }
const input = { language: "Solidity", sources: { token: { content } }, settings }
const { contracts, errors } = JSON.parse(solc.compile(JSON.stringify(input)))
if (!contracts) throw new Error(JSON.stringify(errors))
process.stdout.write(`0x${contracts.token.Token.evm.bytecode.object}`)
