"""A scripted Chat Completions endpoint on loopback. The model's name selects its behaviour."""

import asyncio
import json
import random
import re
import socket
import threading
from collections import deque
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from tests.scripted import note, note_each_user_line, notes

requests = deque(maxlen=1000)
held = set()  # "reply" stops each reply after its first words, and "summary" each summary
_dice = random.Random(0)


async def _wait_while_held(kind):
    while kind in held:
        await asyncio.sleep(0.02)


def _notes(request):
    hidden = re.search(r"^user: Please forget (.+)\.", request, re.MULTILINE)
    return notes(note(hidden[1], "forget")) if hidden else note_each_user_line(request)


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


async def _complete(request):
    body = await request.json()
    requests.append(body)
    model, asked = body["model"], _text(body["messages"][-1])
    summarizing = "response_format" in body
    status = {"wrong-key": 401, "unknown": 404}.get(model)
    if (model == "flaky" and _dice.random() < 0.1) or ("FAIL" in asked and not summarizing):
        status = 400  # which the client does not retry
    if status:
        return JSONResponse({"error": {"message": f"Refused: {asked}"}}, status)
    if model.startswith("takes-"):
        await asyncio.sleep(float(model.removeprefix("takes-")))
    if summarizing:
        await asyncio.sleep(3 if model == "slow" or "LINGER" in asked else 0)
        await _wait_while_held("summary")
    text = _notes(asked) if summarizing else f"You said: {asked}"
    head = {"id": f"chatcmpl-{random.getrandbits(64)}", "model": model, "created": 0}
    if not body.get("stream"):
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop",
        }
        return JSONResponse({**head, "object": "chat.completion", "choices": [choice]})

    async def events():
        parts = [text] if summarizing else re.findall(r"(?s).{1,40}", text)
        for n, part in enumerate([*parts, ""]):
            delta = {"content": part, **({"role": "assistant"} if n == 0 else {})}
            choice = {"index": 0, "delta": delta, "finish_reason": None if part else "stop"}
            chunk = {**head, "object": "chat.completion.chunk", "choices": [choice]}
            yield f"data: {json.dumps(chunk)}\n\n"
            if "STALL" in asked and not summarizing:
                await asyncio.sleep(30)
            await _wait_while_held("" if summarizing else "reply")
        yield "data: [DONE]\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@contextmanager
def serving():
    """Yields the environment that points Longthread at the endpoint."""
    app = Starlette(routes=[Route("/v1/chat/completions", _complete, methods=["POST"])])
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0), backlog=500) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        try:
            yield {"OPENAI_BASE_URL": url, "LONGTHREAD_MODEL": "openai:echo"}
        finally:
            server.should_exit = True
            thread.join()
