"""An agent on the official A2A SDK, which knows nothing of ACK."""

import sys

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

PORT = int(sys.argv[1])


class Teller(AgentExecutor):
    async def execute(self, context, event_queue):
        caller = context.call_context.state["headers"]["ack-caller"]
        await event_queue.enqueue_event(new_text_message(f"{caller} said {context.get_user_input()}"))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


card = AgentCard(
    name="Teller",
    description="Repeats what it is told",
    version="1",
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="repeat", name="Repeat", description="Repeats a text", tags=["text"])],
    capabilities=AgentCapabilities(streaming=True),
    supported_interfaces=[
        AgentInterface(url=f"http://127.0.0.1:{PORT}{path}", protocol_binding=binding, protocol_version="1.0")
        for binding, path in [("JSONRPC", "/a2a"), ("HTTP+JSON", "/rest")]
    ],
)
handler = DefaultRequestHandler(Teller(), InMemoryTaskStore(), card)
routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/a2a")
routes += create_rest_routes(handler, path_prefix="/rest")
uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=PORT, log_level="warning")
