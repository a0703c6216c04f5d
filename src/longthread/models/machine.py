"""Whether this machine can hold the embedded model. Each check names the shortfall and the fix."""

import platform
import shutil
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from longthread.errors import SetupError

GB = 10**9
OTHERWISE = "set OPENAI_API_KEY or LONGTHREAD_MODEL=provider:model"
# A container sees the memory of its host, and is killed at one of these.
_LIMITS = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]


def size_of(folder: Path, pattern: str = "*") -> int:
    size = 0
    for file in folder.glob(pattern):
        with suppress(OSError):  # a download renames its files
            size += file.stat().st_size
    return size


def family(pid: int) -> list[psutil.Process]:
    """On Windows, a virtual environment's python only launches the real one."""
    process = psutil.Process(pid)
    return [process, *process.children()]


def free_memory() -> int:
    memory = psutil.virtual_memory()
    # macOS compresses and swaps on demand, so what is free now says little.
    free = [memory.total if sys.platform == "darwin" else memory.available + _free_swap()]
    for limit in _LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            free.append(int(limit.read_text()))
    return int(min(free))


def _free_swap() -> int:
    with suppress(OSError, RuntimeError):  # Windows may have its counters turned off
        return int(psutil.swap_memory().free)
    return 0


def check_engine() -> None:
    if not find_spec("mistralrs"):
        raise SetupError(
            f"The embedded model needs mistralrs, which is not installed on this {sys.platform} "
            f"{platform.machine()} machine. It is built for Linux with glibc, Apple silicon and "
            f"Windows on x64. Install it there, or {OTHERWISE}."
        )


def check_memory(work: str, needed: float) -> None:
    if (free := free_memory()) < needed:
        raise SetupError(
            f"{work} needs {needed / GB:.1f} GB of memory, and {free / GB:.1f} GB is free. "
            f"Close other programs, or {OTHERWISE}."
        )


def check_disk(work: str, needs: dict[Path, float]) -> None:
    """Folders on one disk share its room."""
    for folder in needs:
        folder.mkdir(parents=True, exist_ok=True)
    for folder in needs:
        disk = folder.stat().st_dev
        needed = sum(size for other, size in needs.items() if other.stat().st_dev == disk)
        if (free := shutil.disk_usage(folder).free) < needed:
            raise SetupError(
                f"{work} needs {needed / GB:.1f} GB of disk at {folder}, and {free / GB:.1f} GB is "
                f"free. Make room, point HF_HOME at another disk, or {OTHERWISE}."
            )
