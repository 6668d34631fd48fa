// An Express service that knows nothing of payments, with every method override switched on.
import { createPublicKey } from "node:crypto"

import express from "express"
import jwt from "jsonwebtoken"
import methodOverride from "method-override"

const port = Number(process.argv[2])
const app = express()

app.put("/upload", async (request, response) => {
  let bytes = 0
  for await (const chunk of request) bytes += chunk.length
  response.json(bytes)
})

app.use(express.urlencoded({ extended: true }), express.json())
for (const place of ["X-HTTP-Method-Override", "X-HTTP-Method", "_method", (request) => request.body?._method]) {
  app.use(methodOverride(place))
}

app.get("/report", (_, response) => response.send("dear report"))
app.delete("/note", (_, response) => response.send("dear deletion"))
app.get("/who", async (request, response) => {
  // The proxy of each test has a port of its own. A real service knows the URL.
  const { keys } = await (await fetch(`http://${request.get("x-forwarded-host")}/.well-known/jwks.json`)).json()
  const token = request.get("ack-assertion")
  const jwk = keys.find((key) => key.kid === jwt.decode(token, { complete: true }).header.kid)
  const rules = { algorithms: ["ES256"], audience: `http://127.0.0.1:${port}` }
  const claims = jwt.verify(token, createPublicKey({ key: jwk, format: "jwk" }), rules)
  response.json({ caller: request.get("ack-caller") ?? null, claims })
})
app.use((_, response) => response.send("free"))
app.listen(port, "127.0.0.1")
