"""Gemini's generateContent, with a model that signs its function calls."""

import base64

from tests.contract_tests.server import (
    KEY,
    Asked,
    Provider,
    Refused,
    Turn,
    event,
    require,
    require_alternation,
)

_SIGNATURE = base64.b64encode(b"a thought").decode()
_STATUS = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def _turn(content):
    turn = Turn(content["role"].replace("model", "assistant"))
    require(content.get("parts"), "contents.parts must not be empty.")
    for part in content["parts"]:
        require(part.get("text") != "", "A text part must not be empty.")
        turn.text += part.get("text", "")
        if "functionCall" in part:
            turn.calls.append(part["functionCall"]["name"])
            turn.reasoned |= part.get("thoughtSignature") == _SIGNATURE
        elif "functionResponse" in part:
            turn.role = "tool"
            turn.results.append(part["functionResponse"]["name"])
        elif data := part.get("inlineData") or part.get("fileData"):
            data = {name.replace("_", "").lower(): value for name, value in data.items()}
            require(data.get("mimetype"), "Unsupported MIME type.")
            require("expired" not in data.get("fileuri", ""), "Cannot fetch content from the URL.")
            turn.files.append(data.get("fileuri") or data["mimetype"])
    return turn


class Gemini(Provider):
    name, package = "google_genai:gemini-3.5-flash", "langchain_google_genai"
    key_name = "GOOGLE_API_KEY"
    wrong_key = Refused("API key not valid. Please pass a valid API key.")

    def environment(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GOOGLE_API_KEY": KEY}

    def error(self, refused):
        status = _STATUS.get(refused.status, "INTERNAL")
        return {"error": {"code": refused.status, "message": str(refused), "status": status}}, {}

    def read(self, path, body):
        turns = [*map(_turn, body["contents"])]
        require_alternation(turns)
        start = max(n for n, turn in enumerate(turns) if turn.role == "user")
        signed = all(turn.reasoned for turn in turns[start:] if turn.calls)
        require(signed, "Function call is missing a thought_signature.")
        system = "".join(part["text"] for part in body["systemInstruction"]["parts"])
        tools = [f["name"] for tool in body.get("tools", []) for f in tool["functionDeclarations"]]
        schema = body.get("generationConfig", {}).get("responseJsonSchema")
        return Asked(system, turns, "streamGenerateContent" in path, tools, schema)

    def whole(self, answer, body):
        usage = {"usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 1}}
        if answer.end == "refusal":
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, **usage}
        parts = [{"text": answer.text, "thoughtSignature": _SIGNATURE}] * bool(answer.text)
        if answer.call:
            call = {"name": answer.call[0], "args": answer.call[1]}
            parts = [{"functionCall": call, "thoughtSignature": _SIGNATURE}]
        reason = "MAX_TOKENS" if answer.end == "length" else "STOP"
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
        return {"candidates": [candidate], "modelVersion": "gemini-3.5-flash", **usage}

    def streamed(self, answer, body):
        whole = self.whole(answer, body)
        if not answer.text:
            return [], [event(whole)]
        [candidate] = whole["candidates"]
        last = {**candidate, "content": {"role": "model", "parts": [{"text": ""}]}}
        first = {"candidates": [{"content": candidate["content"]}]}
        return [event(first)], [event({**whole, "candidates": [last]})]
