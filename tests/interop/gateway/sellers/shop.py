"""A FastAPI service that knows nothing of payments, with an MCP server and an OpenAI-like API."""

import asyncio
import collections
import email
import json
import sys

import jwt
import uvicorn
from fastapi import FastAPI, Header, HTTPException, Request, WebSocket
from fastapi.responses import PlainTextResponse, StreamingResponse
from mcp.server.mcpserver import MCPServer

PORT = int(sys.argv[1])
runs = collections.Counter()
released = asyncio.Event()

tools = MCPServer("shop", log_level="WARNING")
tools_app = tools.streamable_http_app()
app = FastAPI(lifespan=lambda _: tools.session_manager.run())
app.router.routes.extend(tools_app.routes)


@tools.tool()
def search(words: str) -> str:
    return f"found {words}"


@tools.tool()
def clock() -> str:
    return "noon"


@app.get("/report", response_class=PlainTextResponse)
def report():
    return "dear report"


@app.delete("/note", response_class=PlainTextResponse)
def delete_note():
    return "dear deletion"


@app.get("/who")
def who(ack_assertion: str = Header(), ack_caller: str = Header(None), x_forwarded_host: str = Header()):
    # The proxy of each test has a port of its own. A real service knows the URL.
    keys = jwt.PyJWKClient(f"http://{x_forwarded_host}/.well-known/jwks.json")
    key = keys.get_signing_key_from_jwt(ack_assertion)
    claims = jwt.decode(ack_assertion, key, ["ES256"], audience=f"http://127.0.0.1:{PORT}")
    return {"caller": ack_caller, "claims": claims}


@app.websocket("/talk")
async def talk(socket: WebSocket):
    await socket.accept()
    await socket.send_text(f"heard {await socket.receive_text()}")
    await socket.close()


@app.post("/v1/chat/completions")
async def complete(request: Request, authorization: str = Header()):
    """The model's name says how to misbehave. Each answer uses 10 and 20 tokens."""
    if authorization != "Bearer the-sellers-own-key":
        raise HTTPException(401)
    call = await request.json()
    model = call["model"]
    runs[model] += 1
    if model.startswith("failing") and runs[model] < 3:
        raise HTTPException(500)
    if model.startswith("held"):
        await released.wait()
        released.clear()
    head = {"id": "c", "created": 1, "model": model}
    usage = {"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 30}
    if not call.get("stream"):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hello"}}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}

    def event(**members):
        return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', **members})}\n\n"

    async def events():
        for word in ["Hel", "lo"]:
            yield event(choices=[{"index": 0, "delta": {"content": word}}])
            if model == "paced" and word == "Hel":
                await released.wait()
                released.clear()
        if call.get("stream_options", {}).get("include_usage"):
            yield event(choices=[], usage=usage)
        yield "data: [DONE]\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@app.post("/v1/audio/transcriptions")
async def transcribe(request: Request):
    """Fails once, and then yields what the file holds."""
    runs["upload"] += 1
    if runs["upload"] == 1:
        raise HTTPException(500)
    form = email.message_from_bytes(f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode() + await request.body())
    return {"text": next(part.get_payload() for part in form.get_payload() if part.get_filename())}


@app.get("/release")
async def release():
    released.set()


@app.get("/runs")
def count():
    return runs


@app.api_route("/{rest:path}", methods=["GET", "POST"], response_class=PlainTextResponse)
def other(rest: str):
    return "free"


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
