"""mistralrs, as a child process that takes and gives lines of JSON.

It is kept out of the server's process for two reasons. It holds the GIL while it loads or
quantizes. And on a CPU it never evicts from its prefix cache, so its memory comes back only when
the process ends.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-P", __file__, *map(str, arguments)]


class Engine:
    """The parent's end. Requests are answered one at a time, in order."""

    def __init__(self, folder: Path) -> None:
        self._process = subprocess.Popen(
            command("serve", folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"RUST_LOG": "error", **os.environ},
            text=True,
            start_new_session=True,  # Ctrl-C in the chat stops a reply, not the engine
        )
        self._answers: dict[int, queue.SimpleQueue[Json]] = {}
        self._ids, self._writing = count(), threading.Lock()
        self.alive = True
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with self._process as process:
            for line in process.stdout or []:
                part = json.loads(line)
                if answers := self._answers.get(part["id"]):
                    answers.put(part)
        self.alive = False
        for answers in list(self._answers.values()):
            answers.put({"error": "the engine stopped; it may have run out of memory"})

    def _send(self, message: Json) -> None:
        # If the engine is gone, the reader reports that.
        with self._writing, suppress(OSError, ValueError):
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def ask(self, request: Json) -> Iterator[Json]:
        """Queue the request now. The result yields its parts, and cancels it if closed early."""
        answers: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._answers[number := next(self._ids)] = answers
        self._send({"id": number, "request": request})

        def parts() -> Iterator[Json]:
            try:
                while "done" not in (part := answers.get()):
                    if "error" in part:
                        raise RuntimeError(part["error"])
                    yield part
            finally:
                del self._answers[number]
                self._send({"id": number})

        return parts()

    def retire(self) -> None:
        """End after the requests that are already queued."""
        self._send({"retire": True})


def _answer(runner: Any, request: Json) -> Iterator[Json]:
    from mistralrs import ChatCompletionRequest

    try:
        asked = ChatCompletionRequest(model="default", stream=True, **request)
        for part in runner.send_chat_completion_request(asked):
            choice, usage = part.choices[0], part.usage
            tokens = usage and [usage.prompt_tokens, usage.completion_tokens]
            yield {"text": choice.delta.content, "finish": choice.finish_reason, "tokens": tokens}
        yield {"done": True}
    except Exception as error:
        yield {"error": str(error)}


def _serve(folder: str) -> None:
    from mistralrs import Runner, Which

    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the library prints must not mix with the replies
    pending: queue.SimpleQueue[Json] = queue.SimpleQueue()
    cancelled: set[int] = set()

    def listen() -> None:
        for message in map(json.loads, sys.stdin):
            cancelled.add(message["id"]) if message.keys() == {"id"} else pending.put(message)
        os._exit(0)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    shards = sorted(shard.name for shard in Path(folder).glob("*.uqff"))
    which: Any = Which.Plain(model_id=folder, from_uqff=shards)
    runner = Runner(which)
    while "retire" not in (message := pending.get()):
        parts = _answer(runner, message["request"])
        while message["id"] not in cancelled and (part := next(parts, None)):
            print(json.dumps({"id": message["id"], **part}), file=replies, flush=True)
    os._exit(0)


def _quantize(weights: str, target: str) -> None:
    from mistralrs import Runner, Which

    which: Any = Which.Plain(model_id=weights, write_uqff=target)
    Runner(which, in_situ_quant="Q4K")


if __name__ == "__main__":
    _serve(*sys.argv[2:]) if sys.argv[1] == "serve" else _quantize(*sys.argv[2:])
