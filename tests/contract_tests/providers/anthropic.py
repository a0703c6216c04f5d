"""Anthropic's Messages API, with a model that thinks and binds each thought to its prompt."""

import json

from tests.contract_tests.server import (
    KEY,
    Asked,
    Provider,
    Turn,
    event,
    objects_in,
    require,
    signature,
)

_FIELDS = {
    "text": {"text"},
    "image": {"source"},
    "document": {"source", "title"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _signed(body, count):
    """For a thought that follows `count` messages. Moving a cache breakpoint is no edit."""
    contents = [body["system"], *(message["content"] for message in body["messages"][:count])]
    plain = [[{**block, "cache_control": None} for block in _blocks(c)] for c in contents]
    return signature(plain, body.get("tools"))


class Anthropic(Provider):
    name, package = "anthropic:claude-sonnet-5-5", "langchain_anthropic"
    key_name = "ANTHROPIC_API_KEY"

    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def error(self, refused):
        return {"type": "error", "error": {"type": "error", "message": str(refused)}}, {}

    def _turn(self, body, n):
        turn, blocks = Turn(body["messages"][n]["role"]), _blocks(body["messages"][n]["content"])
        require(blocks, "Messages must have non-empty content.")
        for block in blocks:
            kind = block["type"]
            extra = block.keys() - {"type", "cache_control"} - _FIELDS.get(kind, set())
            require(kind in _FIELDS and not extra, f"Extra inputs are not permitted: {extra}")
            turn.cached |= "cache_control" in block
            if kind == "text":
                require(block["text"].strip(), "Text blocks must contain non-whitespace text.")
                turn.text += block["text"]
            elif kind == "thinking":
                require("cache_control" not in block, "A thinking block cannot be cached.")
                # Models that are given a fixed budget are older, and do not bind their thoughts.
                bound = block["signature"] == _signed(body, n) or "thinking" in body
                require(bound, "The block is bound to a different conversation.")
                turn.reasoned = True
            elif kind == "tool_use":
                turn.calls.append(block["id"])
            elif kind == "tool_result":
                require(not turn.text, "Tool results must come first.")
                turn.results.append(block["tool_use_id"])
            else:
                source = block["source"]
                require("expired" not in source.get("url", ""), "Unable to download the file.")
                turn.files.append(source.get("url") or source["media_type"])
        turn.role = "tool" if turn.results and not turn.text else turn.role
        return turn

    def read(self, path, body):
        turns = [self._turn(body, n) for n in range(len(body["messages"]))]
        require(turns[-1].role != "assistant", "This model does not support prefill.")
        marks = sum("cache_control" in part for part in objects_in(body))
        require(marks <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        require(body.get("tool_choice", {}).get("type", "auto") == "auto", "No forced tool use.")
        if body.get("thinking", {}).get("type") == "enabled" and turns[-1].role == "tool":
            require(turns[-2].reasoned, "Expected `thinking`, but found `tool_use`.")
        schema = body.get("output_config", {}).get("format")
        require(not any("maxItems" in part for part in objects_in([schema])), "No maxItems.")
        system, tools = _blocks(body["system"]), [tool["name"] for tool in body.get("tools", [])]
        text, cached = "".join(block["text"] for block in system), "cache_control" in system[-1]
        return Asked(text, turns, body.get("stream"), tools, schema, cached=cached)

    def whole(self, answer, body):
        signed = _signed(body, len(body["messages"]))
        content = [{"type": "thinking", "thinking": "Hm.", "signature": signed}]
        reason = {"stop": "end_turn", "length": "max_tokens"}.get(answer.end, answer.end)
        if answer.call:
            call = {"id": f"toolu_{answer.id}", "name": answer.call[0], "input": answer.call[1]}
            content, reason = [*content, {"type": "tool_use", **call}], "tool_use"
        content += [{"type": "text", "text": answer.text}] * bool(answer.text)
        return {
            **{"id": f"msg_{answer.id}", "type": "message", "role": "assistant"},
            **{"model": body["model"], "content": content, "stop_reason": reason},
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def streamed(self, answer, body):
        whole = self.whole(answer, body)
        events = [("message_start", {"message": {**whole, "content": [], "stop_reason": None}})]
        for n, block in enumerate(whole["content"]):
            fields = [name for name in ("thinking", "signature", "text") if name in block]
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in fields]
            empty = dict.fromkeys(fields, "")
            if "input" in block:
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
                empty = {"input": {}}
            events.append(("content_block_start", {"index": n, "content_block": block | empty}))
            events += [("content_block_delta", {"index": n, "delta": delta}) for delta in deltas]
            events.append(("content_block_stop", {"index": n}))
        end = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
        events += [("message_delta", end), ("message_stop", {})]
        parts = [event({"type": kind, **data}, named=True) for kind, data in events]
        return parts[:-2], parts[-2:]
