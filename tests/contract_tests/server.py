"""A provider on loopback: it refuses what the real one refuses, and otherwise follows a script.

A subclass reads its own wire format into `Asked`, and writes an `Answer` back in it.
"""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from uuid import uuid4

from tests.scripted import note_each_user_line

KEY = "dummy-key"


class Refused(Exception):
    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status, self.code = status, code


def require(condition, message):
    if not condition:
        raise Refused(message)


@dataclass
class Turn:
    role: str  # user, assistant or tool
    text: str = ""
    calls: list = field(default_factory=list)
    results: list = field(default_factory=list)
    files: list = field(default_factory=list)  # the MIME type, or the address, of each
    reasoned: bool = False
    cached: bool = False  # a cache breakpoint follows it


@dataclass
class Asked:
    system: str
    turns: list
    stream: bool
    tools: list  # names
    schema: object = None
    cache_key: str = ""
    cached: bool = False  # a cache breakpoint follows the system prompt

    @property
    def summarizing(self):
        return "<messages>" in self.turns[-1].text

    @property
    def text(self):
        return "\n".join([self.system, *(turn.text for turn in self.turns)])


@dataclass
class Answer:
    text: str = ""
    call: tuple | None = None  # name and arguments
    end: str = "stop"  # or refusal, or length
    id: str = field(default_factory=lambda: uuid4().hex[:9])


def require_results_after_calls(turns):
    waiting = []
    for turn in turns:
        require(turn.results or not waiting, "Each tool call must be followed by its result.")
        for result in turn.results:
            require(result in waiting, "A tool result must follow its call.")
            waiting.remove(result)
        waiting += turn.calls
    require(not waiting, "Each tool call must be followed by its result.")


def require_alternation(turns):
    require(turns[0].role == "user", "A conversation must start with a user message.")
    for one, other in pairwise(turn.role for turn in turns):
        allowed = {"user": ["assistant"], "assistant": ["user", "tool"]}
        require(other in allowed.get(one, ["assistant", "tool"]), "Roles must alternate.")


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            yield from objects_in(inner)


def signature(*context):
    return hashlib.sha256(json.dumps(context, sort_keys=True).encode()).hexdigest()


def event(data, named=False):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


class Provider:
    stream_type = "text/event-stream"
    wrong_key = Refused("Incorrect API key provided.", 401)

    def __init__(self):
        self.asked, self.invalid, self.steps = [], [], 0
        # For replies: a status, `dropped`, `reset`, `length` or `silence`.
        self.trouble = None
        self.key, self.closing = KEY, threading.Event()

    @property
    def replies(self):
        return [asked for asked in self.asked if not asked.summarizing]

    def model(self):
        """What to give `Context`, once `environment` is in force."""
        return self.name

    def error(self, refused):
        return {"error": {"message": str(refused), "code": refused.code}}, {}

    def notes(self, asked):
        text = note_each_user_line(asked.turns[-1].text)
        if asked.tools:
            return Answer(call=(asked.tools[0], json.loads(text)))
        require(asked.schema or '"changes"' in asked.system, "Nothing says how to answer.")
        return Answer(text if asked.schema else f"Here are the notes:\n```json\n{text}\n```")

    def answer(self, asked):
        if "FORBIDDEN" in asked.text:
            return Answer(end="refusal")
        if asked.summarizing:
            return self.notes(asked)
        if isinstance(self.trouble, int):
            raise Refused("Not now.", self.trouble)
        if self.trouble == "silence":
            self.closing.wait()
        if self.trouble == "length":
            return Answer(end="length")
        question = [turn for turn in asked.turns if turn.role == "user"][-1]
        self.steps = self.steps + 1 if asked.turns[-1].results else 0
        if self.steps < question.text.count("weather"):
            return Answer(call=(asked.tools[0], {"city": f"City {self.steps}"}))
        return Answer(f"Heard: {question.text[:80]}")

    def respond(self, path, headers, body):
        """The status, the headers, and the body in parts."""
        try:
            if self.key not in str(headers):
                raise self.wrong_key
            try:
                asked = self.read(path, body)
                require_results_after_calls(asked.turns)
            except Refused as refused:
                self.invalid.append(str(refused))
                raise
            self.asked.append(asked)
            answer = self.answer(asked)
        except Refused as refused:
            content, extra = self.error(refused)
            extra |= {"Content-Type": "application/json", "Retry-After-Ms": "1"}
            return refused.status, extra, [json.dumps(content).encode()]
        if not asked.stream:
            whole = json.dumps(self.whole(answer, body)).encode()
            return 200, {"Content-Type": "application/json"}, [whole]
        start, end = self.streamed(answer, body)
        if self.trouble in ("dropped", "reset") and not asked.summarizing:
            end = [None] * (self.trouble == "reset")
        return 200, {"Content-Type": self.stream_type}, [*start, *end]


@contextmanager
def serving(provider):
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers, parts = provider.respond(self.path, self.headers, body)
            with suppress(ConnectionError):
                self.send_response(status)
                framing = {"Transfer-Encoding": "chunked", "Connection": "close"}
                for name, value in (headers | framing).items():
                    self.send_header(name, value)
                self.end_headers()
                for part in [*parts, b""]:
                    if part is None:
                        return
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        provider.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield provider
        finally:
            provider.closing.set()
            server.shutdown()
