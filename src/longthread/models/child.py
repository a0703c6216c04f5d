"""The embedded model's work, as a program: `download`, `quantize` or `serve`.

It is kept out of the server's process. mistralrs holds the GIL while it loads or quantizes, and on
a CPU it never evicts from its prefix cache, so memory comes back only when the process ends. And a
process, unlike a thread, can be stopped when it hangs.
"""

import faulthandler
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def command(*arguments: object) -> list[str]:
    """Run by path, because importing the package takes seconds."""
    return [sys.executable, "-P", __file__, *map(str, arguments)]


def download(source: str, *patterns: str) -> None:
    from huggingface_hub import snapshot_download

    snapshot_download(source, allow_patterns=list(patterns))


def quantize(weights: str, target: str, seconds: str) -> None:
    # This timer needs no GIL, and ends the work even if the parent has been killed.
    faulthandler.dump_traceback_later(float(seconds), exit=True)
    from mistralrs import ModelDType, Runner, Which

    # With the type left to the library, a model of 3B parameters never finishes.
    which: Any = Which.Plain(model_id=weights, write_uqff=target, dtype=ModelDType.BF16)
    Runner(which, in_situ_quant="Q4K")


def _answer(runner: Any, request: Json) -> Iterator[Json]:
    from mistralrs import ChatCompletionRequest

    asked = ChatCompletionRequest(model="default", stream=True, **request)
    for part in runner.send_chat_completion_request(asked):
        choice, usage = part.choices[0], part.usage
        tokens = usage and [usage.prompt_tokens, usage.completion_tokens]
        yield {"text": choice.delta.content, "finish": choice.finish_reason, "tokens": tokens}


def serve(folder: str) -> None:
    """Takes a line of JSON for each request, or `null` to stop the one under way."""
    from mistralrs import Runner, Which

    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the library prints must not mix with the replies
    pending: queue.SimpleQueue[Json | None] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            pending.put(json.loads(line))
        os._exit(0)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    shards = sorted(shard.name for shard in Path(folder).glob("*.uqff"))
    which: Any = Which.Plain(model_id=folder, from_uqff=shards)
    runner = Runner(which)
    while True:
        if (request := pending.get()) is None:
            continue
        last: Json = {"done": True}
        try:
            for part in _answer(runner, request):
                print(json.dumps(part), file=replies, flush=True)
                if not pending.empty():
                    break
        except Exception as error:
            last = {"error": str(error)}
        print(json.dumps(last), file=replies, flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would wait for the GIL
    jobs: dict[str, Any] = {"download": download, "quantize": quantize, "serve": serve}
    jobs[sys.argv[1]](*sys.argv[2:])
    os._exit(0)
