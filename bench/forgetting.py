"""How long it takes to erase a word from a thread, on SQLite."""

import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from bench import scale
from longthread import builder, forget
from longthread.storage import sqlite

TEXT = "adoption"  # the first conversation of LoCoMo keeps coming back to it


def _timed(graph: Any, *, dry_run: bool) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    count = forget(graph, scale.LONG, TEXT, dry_run=dry_run)["count"]
    seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    return {"matches": count, **{name: round(value, 2) for name, value in seconds.items()}}


def measure(folder: Path) -> dict[int, Any]:
    found = {}
    for turns in (100, 1000):
        with tempfile.TemporaryDirectory() as name:
            scale.build(folder, home := Path(name) / "home", turns)
            with closing(sqlite.Saver(home)) as saver:
                graph = builder.compile(checkpointer=saver, store=saver.store)
                steps = {"preview": True, "erasure": False}
                found[turns] = {step: _timed(graph, dry_run=dry) for step, dry in steps.items()}
    return found
