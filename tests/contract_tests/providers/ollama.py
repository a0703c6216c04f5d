"""Ollama's own chat API. It has no refusals, and answers 500 for an image that it cannot read."""

import base64
import json

from tests.contract_tests.server import (
    KEY,
    Asked,
    Provider,
    Refused,
    Turn,
    require,
    require_alternation,
)


def _turn(message):
    images = [base64.b64decode(image) for image in message.get("images", [])]
    if not all(image.startswith(b"\x89PNG") for image in images):
        raise Refused("image: unknown format", 500)
    calls, results = len(message.get("tool_calls", [])), message["role"] == "tool"
    files = ["image/png"] * len(images)
    return Turn(message["role"], message.get("content", ""), [0] * calls, [0] * results, files)


class Ollama(Provider):
    name, package, key_name = "ollama:gemma3", "langchain_ollama", "OLLAMA_API_KEY"
    stream_type = "application/x-ndjson"

    def environment(self):
        return {"OLLAMA_HOST": self.url, "OLLAMA_API_KEY": KEY}

    def error(self, refused):
        return {"error": str(refused)}, {}

    def read(self, path, body):
        system, *turns = map(_turn, body["messages"])
        require(all(turn.role != "system" for turn in turns), "System must come first.")
        require_alternation(turns)
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        return Asked(system.text, turns, body["stream"], tools, body.get("format"))

    def answer(self, asked):
        answer = super().answer(asked)
        if answer.end == "refusal":  # as a moderating proxy in front of it would
            raise Refused("content_policy_violation")
        return answer

    def streamed(self, answer, body):
        message = {"role": "assistant", "content": answer.text}
        if answer.call:
            function = {"name": answer.call[0], "arguments": answer.call[1]}
            message["tool_calls"] = [{"function": function}]
        first = {"model": body["model"], "message": message, "done": False}
        last = {**first, "message": {"role": "assistant", "content": ""}, "done": True}
        last |= {"done_reason": answer.end, "prompt_eval_count": 1, "eval_count": 1}
        return [[f"{json.dumps(line)}\n".encode()] for line in (first, last)]
