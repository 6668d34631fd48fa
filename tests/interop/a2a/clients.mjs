// The two official JavaScript clients behind one face. Each event comes out as
// `{ kind, texts, data, metadata }`, with the texts of a task or update being those inside it.
import * as client03 from "a2a-03/client"
import * as types1 from "a2a-1"
import * as client1 from "a2a-1/client"

function connect(sdk, origin, binding, fetchImpl) {
  const Transport = binding === "JSONRPC" ? sdk.JsonRpcTransportFactory : sdk.RestTransportFactory
  return new sdk.ClientFactory({ transports: [new Transport({ fetchImpl })] }).createFromUrl(origin)
}

function summary(kind, payload) {
  const { parts = [] } = payload.artifact ?? payload.artifacts?.[0] ?? payload.status?.message ?? payload
  const texts = parts.flatMap((part) => part.text ?? [])
  return { kind, texts, data: parts.find((part) => part.data)?.data, metadata: payload.metadata }
}

export const clients = {
  "0.3": {
    message: (parts) => ({
      kind: "message",
      role: "user",
      parts: parts.map((part) => ({ kind: Object.keys(part)[0], ...part })),
    }),
    async connect(...how) {
      const client = await connect(client03, ...how)
      const read = (event) => summary(event.kind.replace("-update", "Update"), event)
      return {
        getTask: async (id) => summary("task", await client.getTask({ id })),
        async *send(message, streams) {
          if (!streams) return yield read(await client.sendMessage({ message }))
          for await (const event of client.sendMessageStream({ message })) yield read(event)
        },
      }
    },
  },
  "1": {
    message: (parts) => ({ role: "ROLE_USER", parts }),
    async connect(...how) {
      const { Message, SendMessageRequest, StreamResponse, Task } = types1
      const client = await connect(client1, ...how)
      return {
        getTask: async (id) => summary("task", Task.toJSON(await client.getTask({ id }))),
        async *send(message, streams) {
          const request = SendMessageRequest.fromJSON({ message })
          if (!streams) {
            const answer = await client.sendMessage(request)
            return yield answer.messageId ? summary("message", Message.toJSON(answer)) : summary("task", Task.toJSON(answer))
          }
          for await (const event of client.sendMessageStream(request)) {
            yield summary(...Object.entries(StreamResponse.toJSON(event))[0])
          }
        },
      }
    },
  },
}
