"""The two official Python clients behind one face, as in `clients.mjs`."""

from a2a import client as sdk
from a2a import types


def summary(kind, payload):
    inner = [payload.get("artifact"), *payload.get("artifacts", []), payload.get("status", {}).get("message")]
    parts = next(filter(None, inner), payload).get("parts", [])
    return {
        "kind": kind,
        "texts": [part["text"] for part in parts if "text" in part],
        "data": next((part["data"] for part in parts if "data" in part), None),
        "metadata": payload.get("metadata"),
    }


class Client03:
    @staticmethod
    def message(parts):
        return {"kind": "message", "role": "user", "parts": [{"kind": next(iter(part)), **part} for part in parts]}

    async def connect(self, origin, binding, streams, http):
        config = sdk.ClientConfig(streaming=streams, httpx_client=http, supported_transports=[binding])
        self.client = await sdk.ClientFactory.connect(origin, client_config=config)
        return self

    async def send(self, message):
        async for event in self.client.send_message(types.Message.model_validate(message)):
            if isinstance(event, tuple):
                event = event[1] or event[0]
            yield summary(event.kind.replace("-update", "Update"), event.model_dump(mode="json", exclude_none=True))


class Client1:
    @staticmethod
    def message(parts):
        return {"role": "ROLE_USER", "parts": parts}

    async def connect(self, origin, binding, streams, http):
        config = sdk.ClientConfig(streaming=streams, httpx_client=http, supported_protocol_bindings=[binding])
        self.client = await sdk.create_client(origin, client_config=config)
        return self

    async def send(self, message):
        from google.protobuf.json_format import MessageToDict, ParseDict

        async for event in self.client.send_message(ParseDict({"message": message}, types.SendMessageRequest())):
            yield summary(*MessageToDict(event).popitem())


CLIENTS = {"0.3": Client03, "1": Client1}
