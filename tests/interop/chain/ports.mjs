// Prints the first of seven free ports in a row. They lie below those that the system hands out,
// because a killed program has to get its port again.
import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'

const isFree = (port) =>
  new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false))
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)))
  })

let first
do first = 21000 + 10 * randomInt(900)
while ((await Promise.all(Array.from({ length: 7 }, (_, n) => isFree(first + n)))).includes(false))
console.log(String(first))
