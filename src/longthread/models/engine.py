"""Runs a prepared model in one child process, a request at a time, and replaces that process."""

import json
import os
import queue
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import psutil

from longthread.errors import ModelFailure
from longthread.models import child
from longthread.models.child import Json
from longthread.models.machine import GB, family

_GROWTH = 1.5 * GB  # after the first answer. The prefix cache is freed only with its process.
_SILENCE = 900  # seconds: a slow machine takes minutes to read a long prompt


class _Process:
    def __init__(self, folder: Path) -> None:
        self._popen = subprocess.Popen(
            child.command("serve", folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"RUST_LOG": "error", **os.environ},
            text=True,
            process_group=0,  # Ctrl-C in the chat stops a reply, not the engine
        )
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._first_size = 0
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with suppress(OSError), self._popen as process:
            for line in process.stdout or []:
                self._lines.put(line)
        self._lines.put("")

    def send(self, request: Json | None) -> None:
        with suppress(OSError, ValueError):  # if the process is gone, `receive` reports that
            print(json.dumps(request), file=self._popen.stdin, flush=True)

    def receive(self) -> Json:
        try:
            part: Json = json.loads(self._lines.get(timeout=_SILENCE))
            with suppress(psutil.Error):
                self._first_size = self._first_size or self._size()
            return part
        except queue.Empty:
            cause = f"it was silent for {_SILENCE} seconds"
        except ValueError:
            cause = "its process ended, perhaps for lack of memory"
        self.end()
        return {"error": cause}

    def _size(self) -> int:
        """Without mapped files, where they can be told apart: their eviction would hide growth."""
        sizes = [process.memory_info() for process in family(self._popen.pid)]
        return sum(size.rss - getattr(size, "shared", 0) for size in sizes)

    def is_usable(self) -> bool:
        with suppress(psutil.Error):
            grown = self._first_size and self._size() > self._first_size + _GROWTH
            return self._popen.poll() is None and not grown
        return False

    def end(self) -> None:
        self._popen.kill()
        self._popen.wait()


@dataclass
class _Job:
    request: Json
    can_wait: bool  # then it gives way to any other, and starts again after it
    parts: queue.SimpleQueue[Json] = field(default_factory=queue.SimpleQueue)
    wanted: bool = True


class Engine:
    """Begins to load the model at once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._jobs: queue.PriorityQueue[tuple[bool, int, _Job]] = queue.PriorityQueue()
        self._order = count()
        self._process = _Process(folder)
        threading.Thread(target=self._work, daemon=True).start()

    def ask(self, request: Json, *, can_wait: bool = False) -> Iterator[Json]:
        """Queue the request now. The result yields its parts, and cancels it if closed early."""
        self._jobs.put((can_wait, next(self._order), job := _Job(request, can_wait)))

        def parts() -> Iterator[Json]:
            try:
                while "done" not in (part := job.parts.get()):
                    if "error" in part:
                        raise ModelFailure(
                            f"The embedded model failed ({part['error'][:300]}). "
                            "Try again, or choose another model."
                        )
                    yield part
            finally:
                job.wanted = False

        return parts()

    def _work(self) -> None:
        while True:
            job = self._jobs.get()[-1]
            try:
                if job.wanted:
                    self._run(job)
            except Exception as error:  # the jobs behind this one still need this thread
                job.parts.put({"error": str(error)})

    def _run(self, job: _Job) -> None:
        if not self._process.is_usable():
            self._process.end()  # first, so that the model is never in memory twice
            self._process = _Process(self._folder)
        self._process.send(job.request)
        held, gave_way = list[Json](), False
        while "text" in (part := self._process.receive()):
            held.append(part) if job.can_wait else job.parts.put(part)
            gave_way = gave_way or (job.can_wait and self._is_urgent())
            if gave_way or not job.wanted:
                self._process.send(None)
        if gave_way:
            return self._jobs.put((True, -next(self._order), job))
        for each in [*held, part]:
            job.parts.put(each)

    def _is_urgent(self) -> bool:
        with self._jobs.mutex:
            return any(job.wanted and not job.can_wait for *_, job in self._jobs.queue)
