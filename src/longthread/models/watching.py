"""Runs one long step as a child process, reports on it, and ends it if it hangs."""

import atexit
import logging
import math
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from longthread.errors import SetupError
from longthread.memory.text.secrets import mask
from longthread.models.machine import OTHERWISE, family, size_of

log = logging.getLogger(__name__)

TICK = 10.0  # seconds between reports. Time is counted in these, so a laptop may sleep.
_IDLE_TICKS = 18
_WORK = 5  # CPU seconds: more than a process spends in those ticks on waiting
_QUIET = {"RUST_LOG": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

Progress = Callable[[float, int], str]  # from the seconds taken and the bytes written


def _cpu_seconds(pid: int) -> float:
    with suppress(psutil.Error):
        return float(sum(sum(process.cpu_times()[:2]) for process in family(pid)))
    return 0


def _wait(
    work: str, process: subprocess.Popen[bytes], folder: Path, progress: Progress, limit: float
) -> str:
    """Why the process was given up on, or nothing if it ended."""
    seconds, idle, last = 0.0, 0, (0, 0.0)
    while idle < _IDLE_TICKS and seconds < limit:
        with suppress(subprocess.TimeoutExpired):
            process.wait(TICK)
            return ""
        seconds, written = seconds + TICK, size_of(folder)
        signs = (written, _cpu_seconds(process.pid) // _WORK)
        idle, last = idle + 1 if signs == last else 0, signs
        log.warning("%s: %s", work, progress(seconds, written))
    return f"no progress for {idle * TICK:.0f} s" if seconds < limit else f"over {limit:.0f} s"


def run(
    work: str, command: list[str], folder: Path, progress: Progress, limit: float = math.inf
) -> None:
    """`command` is alive while it computes, or writes into `folder`."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=os.environ | _QUIET
        )
        atexit.register(process.kill)  # a daemon thread never reaches its `finally`
        try:
            cause = _wait(work, process, folder, progress, limit)
        finally:
            process.kill()
            process.wait()
            atexit.unregister(process.kill)
        if not cause and process.returncode:
            output.seek(0)
            said = output.read().decode(errors="replace").strip().splitlines()
            killed = process.returncode < 0 or not said
            cause = "it was killed, perhaps for lack of memory" if killed else mask(said[-1][:300])
    if cause:
        raise SetupError(f"{work} failed ({cause}). Try again, or {OTHERWISE}.")
