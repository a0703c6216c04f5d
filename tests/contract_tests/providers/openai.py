"""OpenAI's two APIs, and the services that speak Chat Completions."""

import json
import re

from tests.contract_tests.server import (
    KEY,
    Answer,
    Asked,
    Provider,
    Refused,
    Turn,
    event,
    objects_in,
    require,
    require_alternation,
)


def _require_strict(format_):
    require(format_.get("strict"), "Without strict, the schema is not enforced.")
    for part in objects_in(format_["schema"]):
        if part.get("type") == "object":
            require(part.get("additionalProperties") is False, "Objects must be closed.")
            require(set(part["required"]) == set(part["properties"]), "All fields are required.")


def _mime(url):
    require(re.match(r"data:\w+/[\w.+-]+;base64,.|https?://", url), "Invalid image URL.")
    require("expired" not in url, "Error while downloading the file.")
    return url.removeprefix("data:").partition(";")[0]


class ChatCompletions(Provider):
    name, package, key_name = "openai:gpt-5.4-mini", "langchain_openai", "OPENAI_API_KEY"
    is_openai = True

    def environment(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}

    def turn(self, message):
        known = {"role", "content", "name", "tool_calls", "tool_call_id", "prefix"}
        require(message.keys() <= known, f"Unknown field in a message: {message.keys()}")
        require(re.fullmatch(r"[^\s<|\\/>]+", message.get("name") or "x"), "Invalid name.")
        turn = Turn(message["role"], calls=[call["id"] for call in message.get("tool_calls", [])])
        turn.results = [message["tool_call_id"]] if turn.role == "tool" else []
        content = message.get("content") or []
        require(content or turn.calls or turn.results, "A message needs content.")
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            require(part.keys() == {"type", part["type"]}, f"Invalid content part: {part.keys()}")
            if part["type"] == "text":
                turn.text += part["text"]
                continue
            require(turn.role == "user", "Only a user message may have attachments.")
            require(part["type"] in ("image_url", "file"), "Invalid content type.")
            if part["type"] == "file":
                require(part["file"].get("filename"), "A file needs a filename.")
                require("application/pdf" in part["file"]["file_data"], "Only PDF is supported.")
            inner = part[part["type"]]
            turn.files.append(_mime(inner.get("url") or inner["file_data"]))
        return turn

    def check(self, body, turns):
        if "response_format" in body:
            _require_strict(body["response_format"]["json_schema"])

    def read(self, path, body):
        turns = [*map(self.turn, body["messages"])]
        key = body.get("prompt_cache_key", "")
        require(self.is_openai or not key, "Unrecognized request argument: prompt_cache_key")
        require(len(key) <= 64, "prompt_cache_key is too long.")
        self.check(body, turns)
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        schema = body.get("response_format")
        return Asked(turns[0].text, turns[1:], body.get("stream"), tools, schema, key)

    def _choice(self, answer):
        message = {"role": "assistant", "content": answer.text or None}
        if answer.call:
            function = {"name": answer.call[0], "arguments": json.dumps(answer.call[1])}
            call = {"index": 0, "id": answer.id, "type": "function", "function": function}
            return message | {"tool_calls": [call]}, "tool_calls"
        if answer.end == "refusal" and self.is_openai:
            return message | {"refusal": "I cannot help with that."}, "stop"
        return message, answer.end.replace("refusal", "content_filter")

    def whole(self, answer, body):
        message, reason = self._choice(answer)
        choice = {"index": 0, "message": message, "finish_reason": reason}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return {"id": answer.id, "model": "m", "created": 0, "choices": [choice], "usage": usage}

    def streamed(self, answer, body):
        def chunk(delta, reason):
            choice = {"index": 0, "delta": delta, "finish_reason": reason}
            head = {"id": answer.id, "object": "chat.completion.chunk", "model": "m", "created": 0}
            return event({**head, "choices": [choice]})

        message, reason = self._choice(answer)
        return [chunk(message, None)], [chunk({}, reason), b"data: [DONE]\n\n"]


class Azure(ChatCompletions):
    name, key_name, is_openai = "azure_openai:gpt-5.4-mini", "AZURE_OPENAI_API_KEY", False

    def environment(self):
        return {
            "AZURE_OPENAI_ENDPOINT": self.url,
            "AZURE_OPENAI_API_KEY": KEY,
            "OPENAI_API_VERSION": "2024-10-21",
        }

    def check(self, body, turns):
        super().check(body, turns)
        require("maxItems" not in str(body.get("response_format")), "maxItems is not permitted.")

    def answer(self, asked):
        if "FORBIDDEN" in asked.text:
            raise Refused(
                "The prompt triggered the content management policy.", 400, "content_filter"
            )
        return super().answer(asked)


class Template(ChatCompletions):
    """A self-hosted model with a strict chat template. It has no structured output, and thinks
    aloud."""

    name, is_openai = "openai:self-hosted", False

    def check(self, body, turns):
        require(all(turn.role != "system" for turn in turns[1:]), "System must come first.")
        require_alternation(turns[1:])

    def notes(self, asked):
        require(not asked.schema, "This response_format type is unavailable now.")
        thought = '<think>Perhaps {"changes": []}? No.</think>\n'
        return Answer(thought + super().notes(asked).text)


class Mistral(Template):
    name, package, key_name = "mistralai:mistral-small", "langchain_mistralai", "MISTRAL_API_KEY"
    notes = Provider.notes

    def environment(self):
        return {"MISTRAL_BASE_URL": f"{self.url}/v1", "MISTRAL_API_KEY": KEY}


class Responses(ChatCompletions):
    def __init__(self):
        super().__init__()
        self.reasoned = set()  # the ids of items that came after a reasoning item

    def model(self):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model="gpt-5.4-mini", use_responses_api=True, timeout=20)

    def _message(self, item):
        turn, content = Turn(item["role"]), item["content"]
        said = "output_text" if turn.role == "assistant" else "input_text"
        for part in [{"type": said, "text": content}] if isinstance(content, str) else content:
            require(part["type"] in (said, "input_image", "input_file"), "Invalid content type.")
            turn.text += part.get("text", "")
            if part["type"] != said:
                url = part.get("image_url") or part.get("file_url") or part["file_data"]
                turn.files.append(_mime(url))
        return turn

    def read(self, path, body):
        require(path.endswith("/responses"), "Not the Responses API.")
        turns, thought = [], ""
        for item in body["input"]:
            own = item.get("id", "").partition("_")[2]
            require(not thought or own == thought, "Reasoning lacks its required following item.")
            if item.get("type") == "reasoning":
                thought = own
                continue
            require(own not in self.reasoned or thought, "An item lacks its reasoning item.")
            if item.get("type") == "function_call":
                turns.append(Turn("assistant", calls=[item["call_id"]], reasoned=bool(thought)))
            elif item.get("type") == "function_call_output":
                turns.append(Turn("tool", str(item["output"]), results=[item["call_id"]]))
            else:
                turns.append(self._message(item))
            thought = ""
        if schema := body.get("text", {}).get("format"):
            _require_strict(schema)
        tools, key = [t["name"] for t in body.get("tools", [])], body.get("prompt_cache_key", "")
        return Asked(turns[0].text, turns[1:], body.get("stream"), tools, schema, key)

    def whole(self, answer, body):
        self.reasoned.add(answer.id)
        output = [{"type": "reasoning", "id": f"rs_{answer.id}", "summary": []}]
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        if answer.end == "refusal":
            part = {"type": "refusal", "refusal": "I cannot help with that."}
        if answer.call:
            call = {"name": answer.call[0], "arguments": json.dumps(answer.call[1])}
            ids = {"id": f"fc_{answer.id}", "call_id": f"call_{answer.id}"}
            output.append({"type": "function_call", **ids, **call})
        elif answer.end != "length":
            message = {"id": f"msg_{answer.id}", "role": "assistant", "content": [part]}
            output.append({"type": "message", "status": "completed", **message})
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return {
            **{"id": f"resp_{answer.id}", "object": "response", "created_at": 0, "model": "m"},
            **{"output": output, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True},
            **(cut if answer.end == "length" else {"status": "completed"}),
        }

    def streamed(self, answer, body):
        whole = self.whole(answer, body)
        events = [("created", {"response": {**whole, "status": "in_progress", "output": []}})]
        for n, item in enumerate(whole["output"]):
            at = {"output_index": n, "item_id": item["id"], "content_index": 0}
            empty = {key: item[key][:0] for key in ("content", "arguments") if key in item}
            events.append(("output_item.added", {"output_index": n, "item": item | empty}))
            if "arguments" in item:
                events.append(("function_call_arguments.delta", {**at, "delta": item["arguments"]}))
            for part in item.get("content", []):
                field = "refusal" if "refusal" in part else "text"
                events.append((f"{part['type']}.delta", {**at, "delta": part[field]}))
                events.append((f"{part['type']}.done", {**at, field: part[field]}))
            events.append(("output_item.done", {"output_index": n, "item": item}))
        events.append((whole["status"], {"response": whole}))
        parts = [event({"type": f"response.{kind}", **data}, named=True) for kind, data in events]
        return parts[:-1], parts[-1:]
