"""Bedrock's Converse API. Its client checks the shapes of a request itself."""

import json
import re
import struct
import zlib

from tests.contract_tests.server import (
    KEY,
    Asked,
    Provider,
    Refused,
    Turn,
    objects_in,
    require,
    require_alternation,
    signature,
)

_ERRORS = {400: "Validation", 403: "UnrecognizedClient", 404: "ResourceNotFound", 429: "Throttling"}


def _frame(kind, data):
    """One message of an AWS event stream."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in fields.items()
    )
    payload = json.dumps(data).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def _signed(body, count):
    contents = [body["system"], *(message["content"] for message in body["messages"][:count])]
    plain = [[block for block in content if "cachePoint" not in block] for content in contents]
    return signature(plain, body.get("toolConfig"))


def _turn(body, n):
    turn = Turn(body["messages"][n]["role"])
    for block in body["messages"][n]["content"]:
        [(kind, value)] = block.items()
        turn.cached |= kind == "cachePoint"
        if kind == "text":
            require(value.strip(), "The text field in the ContentBlock object is blank.")
            turn.text += value
        elif kind == "reasoningContent":
            bound = value["reasoningText"]["signature"] == _signed(body, n)
            require(bound, "The block is bound to a different conversation.")
            turn.reasoned = True
        elif kind in ("toolUse", "toolResult"):
            require("toolConfig" in body, "The toolConfig field must be defined.")
            (turn.calls if kind == "toolUse" else turn.results).append(value["toolUseId"])
        elif kind in ("image", "document"):
            turn.files.append(f"{kind.replace('document', 'application')}/{value['format']}")
    require(not (turn.results and turn.text), "Tool results and text cannot share a turn.")
    turn.role = "tool" if turn.results else turn.role
    return turn


class Bedrock(Provider):
    name, package = "bedrock_converse:anthropic.claude-sonnet-5-5", "langchain_aws"
    key_name, stream_type = "AWS credentials", "application/vnd.amazon.eventstream"
    wrong_key = Refused("The security token included in the request is invalid.", 403)

    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_REGION": "us-east-1",
        }

    def error(self, refused):
        kind = _ERRORS.get(refused.status, "InternalServer")
        return {"message": str(refused)}, {"x-amzn-ErrorType": f"{kind}Exception"}

    def read(self, path, body):
        turns, claude = [_turn(body, n) for n in range(len(body["messages"]))], "claude" in path
        require_alternation(turns)
        points = sum("cachePoint" in part for part in objects_in(body))
        require(points <= 4 * claude, "You invoked an unsupported model for prompt caching.")
        names = [part["document"]["name"] for part in objects_in(body) if "document" in part]
        require(len(set(names)) == len(names), "Messages can't contain duplicate document names.")
        for name in names:
            require(re.fullmatch(r"( ?[A-Za-z0-9()\[\]-])+", name), "Invalid document name.")
        config = body.get("toolConfig", {})
        require("auto" in config.get("toolChoice", ["auto"]), "toolChoice is not supported.")
        tools = [tool["toolSpec"]["name"] for tool in config.get("tools", [])]
        system = "".join(block.get("text", "") for block in body["system"])
        cached = "cachePoint" in body["system"][-1]
        return Asked(system, turns, path.endswith("-stream"), tools, cached=cached)

    def whole(self, answer, body):
        thought = {"text": "Hm.", "signature": _signed(body, len(body["messages"]))}
        content = [{"reasoningContent": {"reasoningText": thought}}] * ("claude" in self.name)
        reason = {"stop": "end_turn", "length": "max_tokens"}.get(answer.end, "content_filtered")
        if answer.call:
            call = {"toolUseId": answer.id, "name": answer.call[0], "input": answer.call[1]}
            content, reason = [*content, {"toolUse": call}], "tool_use"
        content += [{"text": answer.text}] * bool(answer.text)
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": reason,
            "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
            "metrics": {"latencyMs": 1},
        }

    def streamed(self, answer, body):
        whole, events = self.whole(answer, body), [("messageStart", {"role": "assistant"})]
        for n, block in enumerate(whole["output"]["message"]["content"]):
            at, deltas = {"contentBlockIndex": n}, [block]
            if call := block.get("toolUse"):
                deltas = [{"toolUse": {"input": json.dumps(call.pop("input"))}}]
                events.append(("contentBlockStart", {**at, "start": block}))
            elif thought := block.get("reasoningContent"):
                deltas = [{"reasoningContent": {k: v}} for k, v in thought["reasoningText"].items()]
            events += [("contentBlockDelta", {**at, "delta": delta}) for delta in deltas]
            events.append(("contentBlockStop", at))
        events.append(("messageStop", {"stopReason": whole["stopReason"]}))
        events.append(("metadata", {"usage": whole["usage"], "metrics": whole["metrics"]}))
        parts = [_frame(*each) for each in events]
        return parts[:-2], parts[-2:]


class BedrockLlama(Bedrock):
    """A model with no prompt cache."""

    name = "bedrock_converse:meta.llama4-scout-17b-instruct-v1:0"
