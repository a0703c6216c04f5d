"""Downloads and quantizes a model once, in steps that report progress and cannot hang."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from huggingface_hub import constants, snapshot_download
from huggingface_hub.file_download import repo_folder_name

from longthread.errors import SetupError
from longthread.models import child, machine, watching
from longthread.models.machine import GB, OTHERWISE, size_of

log = logging.getLogger(__name__)

_FILES = ["*.json", "*.jinja", "*.safetensors"]
# For each byte of 16-bit weights, measured on the default model.
_MEMORY_TO_QUANTIZE, _QUANTIZED = 1.3, 0.33
_LOCK_TICKS = 360
_SECONDS, _SECONDS_PER_GB = 300, 300  # for quantizing: over twenty times what two cores take


def cache_folder(source: str) -> Path:
    digest = hashlib.sha256(source.encode()).hexdigest()[:12]
    return Path(constants.HF_ASSETS_CACHE, "longthread", f"{Path(source).name}-{digest}")


def is_prepared(source: str) -> bool:
    """Whether the model can run with no download and no quantizing."""
    return cache_folder(source).is_dir()


def prepare(source: str) -> Path:
    """The folder of the quantized model, for a Hugging Face id or a folder of safetensors."""
    machine.check_engine()
    folder = cache_folder(source)
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _alone(source, folder):
            if not folder.is_dir():
                for abandoned in folder.parent.glob(f"{folder.name}.partial*"):
                    shutil.rmtree(abandoned, ignore_errors=True)
                _quantize(source, _fetch(source, folder), folder)
    except OSError as error:
        raise SetupError(
            f"Could not prepare {source} ({error}). Point HF_HOME at a folder that you can "
            f"write to, or {OTHERWISE}."
        ) from error
    return folder


@contextmanager
def _alone(source: str, folder: Path) -> Iterator[None]:
    lock = FileLock(f"{folder}.lock")
    for _ in range(_LOCK_TICKS):
        with suppress(Timeout):
            lock.acquire(timeout=watching.TICK)
            break
        log.warning("Waiting for another process, which is preparing %s.", source)
    else:
        raise SetupError(f"Another process is still preparing {source}. Wait for it, or end it.")
    try:
        yield
    finally:
        lock.release()


def _look_up(source: str) -> tuple[Path, int, int]:
    """Where the weights will be, their size, and the bytes still to download."""
    weights = Path(source)
    try:
        if not weights.is_dir():
            try:
                files = snapshot_download(source, allow_patterns=_FILES, dry_run=True)
            except Exception:  # with no network, an earlier download will do
                weights = Path(
                    snapshot_download(source, allow_patterns=_FILES, local_files_only=True)
                )
            else:
                size = sum(f.file_size or 0 for f in files if f.filename.endswith(".safetensors"))
                missing = sum(f.file_size or 0 for f in files if f.will_download)
                return _repository(source) / "snapshots" / files[0].commit_hash, size, missing
    except Exception as error:
        raise SetupError(
            f"Could not download {source} ({type(error.__context__ or error).__name__}). Check the "
            "name and the network, or set LONGTHREAD_MODEL to local:<folder> or provider:model."
        ) from error
    return weights, size_of(weights, "*.safetensors"), 0


def _repository(source: str) -> Path:
    return Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=source, repo_type="model"))


def _fetch(source: str, folder: Path) -> Path:
    """Everything is checked before the first large byte."""
    weights, size, missing = _look_up(source)
    if not size:
        raise SetupError(f"{source} has no .safetensors weights. Name a model that has.")
    machine.check_memory(f"Preparing {source}", size * _MEMORY_TO_QUANTIZE)
    downloads = {Path(constants.HF_HUB_CACHE): missing} if missing else {}
    machine.check_disk(f"Preparing {source}", {**downloads, folder.parent: size * _QUANTIZED})
    if missing:
        blobs = _repository(source) / "blobs"
        before = size_of(blobs) - size_of(blobs, "*.incomplete")
        log.warning("Downloading %s (%.1f GB). This happens once.", source, missing / GB)
        watching.run(
            f"Downloading {source}",
            child.command("download", source, *_FILES),
            blobs,
            lambda _, written: f"{(written - before) / GB:.1f} of {missing / GB:.1f} GB",
        )
    return weights


def _quantize(source: str, weights: Path, folder: Path) -> None:
    log.warning("Quantizing %s. This happens once, and takes a few minutes.", source)
    limit = _SECONDS + _SECONDS_PER_GB * size_of(weights, "*.safetensors") / GB
    # A name of its own, because the child of a parent that was killed may still be writing.
    partial = Path(tempfile.mkdtemp(prefix=f"{folder.name}.partial", dir=folder.parent))
    try:
        watching.run(
            f"Quantizing {source}",
            child.command("quantize", weights, partial / "model.uqff", limit + 60),
            partial,
            lambda seconds, _: f"{seconds:.0f} s so far",
            limit,
        )
        partial.chmod(folder.parent.stat().st_mode)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    log.warning("Prepared %s.", source)
