// Runs the cases, which are in Python, while the chain's test bed is up.
import { spawnSync } from "node:child_process"

const { GATEWAY_PYTHON, GATEWAY_CASES } = process.env
const chosen = GATEWAY_CASES.split(" ").filter(Boolean).flatMap((word) => ["-k", word])
const cases = ["-m", "unittest", "discover", "--verbose", "-s", "cases", "-p", "*.py", ...chosen]
const words = ["-W", "ignore::ResourceWarning", ...(GATEWAY_CASES === "--memory" ? ["cases/memory.py"] : cases)]
process.exit(spawnSync(GATEWAY_PYTHON, words, { cwd: import.meta.dirname, stdio: "inherit" }).status ?? 1)
