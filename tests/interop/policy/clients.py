"""One way to send a message with either generation of the official A2A client."""

import uuid
from importlib.metadata import version

import grpc
import httpx
from a2a import client, types

VERSION = version("a2a-sdk")
BINDINGS = ["JSONRPC", "HTTP+JSON", "GRPC"]


async def fetch_card(origin):
    async with httpx.AsyncClient() as http:
        return await client.A2ACardResolver(http, origin).get_agent_card()


async def send(origin, binding, streaming, extensions, inside=None, beside=None):
    """The text of the reply to a message with metadata inside it and beside it."""
    if binding == "GRPC":
        card = client.minimal_agent_card(origin.removeprefix("http://"), [binding])
        card.capabilities.streaming = True
    else:
        card = await fetch_card(origin)
    config = client.ClientConfig(streaming=streaming, grpc_channel_factory=grpc.aio.insecure_channel)
    is_old = VERSION.startswith("0.")
    setattr(config, "supported_transports" if is_old else "supported_protocol_bindings", [binding])
    peer = client.ClientFactory(config).create(card)
    try:
        return await (send_0_3 if is_old else send_1_0)(peer, extensions, inside, beside)
    finally:
        await peer.close()


async def send_0_3(peer, extensions, inside, beside):
    parts = [types.Part(root=types.TextPart(text="hello"))]
    message = types.Message(message_id=str(uuid.uuid4()), role="user", parts=parts, metadata=inside)
    replies = peer.send_message(message, request_metadata=beside, extensions=extensions)
    return "".join([reply.parts[0].root.text async for reply in replies])


async def send_1_0(peer, extensions, inside, beside):
    from a2a.client.service_parameters import ServiceParametersFactory, with_a2a_extensions

    parts = [types.Part(text="hello")]
    message = types.Message(message_id=str(uuid.uuid4()), role="ROLE_USER", parts=parts, metadata=inside)
    parameters = ServiceParametersFactory.create([with_a2a_extensions(extensions)])
    replies = peer.send_message(
        types.SendMessageRequest(message=message, metadata=beside),
        context=client.ClientCallContext(service_parameters=parameters),
    )
    return "".join([reply.message.parts[0].text async for reply in replies])
