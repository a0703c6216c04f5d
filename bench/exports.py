"""Time and memory of `longthread import` on a ChatGPT export, with an instant model on loopback."""

import json
import os
import subprocess
import tempfile
import time
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from bench import data
from tests import endpoint, exports, services

_LENGTHS = (2, 4, 6, 8, 4, 10, 2, 20, 6, 100)  # messages in each conversation, in turn


def _run(env: dict[str, str], *arguments: str) -> tuple[dict[str, Any], dict[str, float]]:
    command, start = [services.BIN / "longthread", "import", "--json", *arguments], time.monotonic()
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        assert run.stdout
        report = json.load(run.stdout)
        used = os.wait4(run.pid, 0)[2]
    return report, {
        "seconds": round(time.monotonic() - start, 1),
        "CPU seconds": round(used.ru_utime + used.ru_stime, 1),
        "peak MB": used.ru_maxrss // 1024,  # Linux counts it in KB
    }


def measure(folder: Path, sizes: tuple[int, ...] = (500, 2000)) -> dict[int, Any]:
    texts, results = [message.text for message in data.join(data.load(folder, "locomo"))], {}
    for size in sizes:
        said = (f"{text} ({n})" for text, n in zip(cycle(texts), count()))
        lengths = enumerate(islice(cycle(_LENGTHS), size))
        chats = [exports.chatgpt(f"c{n}", f"Chat {n}", *islice(said, k)) for n, k in lengths]
        with tempfile.TemporaryDirectory() as home, endpoint.serving() as model:
            env, file = {**os.environ, **model, "LONGTHREAD_HOME": home}, Path(home, "export.zip")
            file.write_bytes(exports.zipped({"conversations.json": chats}))
            report, dry = _run(env, str(file), "--dry-run")
            endpoint.requests.clear()
            first, made = _run(env, str(file))[1], len(endpoint.requests)
            results[size] = {
                "messages": report["messages"],
                "summary calls": {"announced": report["summary_calls"], "made": made},
                "dry run": dry,
                "import": first,
                "again": _run(env, str(file))[1],
            }
    return results
