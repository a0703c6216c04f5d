"""Preparing a model, with small programs in place of the download and of mistralrs."""

import shutil
import sys
import tomllib
from types import SimpleNamespace

import psutil
import pytest
from filelock import FileLock
from huggingface_hub import constants
from packaging.requirements import Requirement

from longthread.errors import SetupError
from longthread.models import child, embedded, machine, preparing, watching
from longthread.models.machine import GB
from longthread.models.preparing import cache_folder, is_prepared, prepare
from tests.services import PROJECT

WRITES = "import sys; open(sys.argv[3], 'w').write('quantized')"
SLEEPS = "import time; time.sleep(600)"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(machine, "find_spec", lambda name: True)
    monkeypatch.setattr(watching, "TICK", 0.02)
    monkeypatch.setattr(watching, "_IDLE_TICKS", 10_000)


@pytest.fixture
def programs(monkeypatch):
    """The code that each job runs, and under "ran" the jobs that were started."""
    code = {"download": "", "quantize": WRITES, "ran": []}

    def command(job, *arguments):
        code["ran"].append(job)
        return [sys.executable, "-c", code[job], job, *map(str, arguments)]

    monkeypatch.setattr(child, "command", command)
    return code


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "model.safetensors").write_bytes(b"0" * 1000)
    return str(folder)


@pytest.fixture
def remote(monkeypatch):
    """A model of the default's size, on a machine with room for it."""
    file = SimpleNamespace(
        filename="model.safetensors", file_size=6.2 * GB, will_download=True, commit_hash="abc"
    )
    monkeypatch.setattr(preparing, "snapshot_download", lambda *_, **__: [file])
    monkeypatch.setattr(machine, "free_memory", lambda: 10 * GB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=9 * GB))
    return "some/model"


def leftovers(source):
    return list(cache_folder(source).parent.glob("*.partial*"))


def test_a_model_is_prepared_once_and_clears_what_a_killed_run_left(source, programs):
    cache_folder(source).with_suffix(".partial1").mkdir(parents=True)
    assert (prepare(source) / "model.uqff").read_text() == "quantized"
    assert prepare(source) == cache_folder(source)
    assert programs["ran"] == ["quantize"] and not leftovers(source)


def test_both_steps_report_progress(remote, programs, caplog):
    programs["download"] = "import time; time.sleep(0.1)"
    programs["quantize"] = f"{programs['download']}; {WRITES}"
    prepare(remote)
    assert "Downloading some/model: 0.0 of 6.2 GB" in caplog.text
    assert "Quantizing some/model: 0 s so far" in caplog.text


def test_short_memory_is_found_before_the_download(remote, programs, monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 4 * GB)
    with pytest.raises(SetupError, match=r"needs 8\.1 GB of memory, and 4\.0 GB is free"):
        prepare(remote)
    assert not programs["ran"]


def test_the_disk_must_hold_the_download_and_the_result_together(remote, programs, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=7 * GB))
    with pytest.raises(SetupError, match=r"needs 8\.2 GB of disk .* 7\.0 GB is free.*HF_HOME"):
        prepare(remote)
    assert not programs["ran"]


def test_a_prepared_model_is_not_loaded_into_too_little_memory(source, programs, monkeypatch):
    prepare(source)
    monkeypatch.setattr(machine, "free_memory", lambda: 1)
    with pytest.raises(SetupError, match=r"Running .* of memory"):
        embedded.start(source)


def test_a_container_s_limit_counts(tmp_path, monkeypatch):
    (none := tmp_path / "none").write_text("max\n")
    (limit := tmp_path / "limit").write_text("4096\n")
    monkeypatch.setattr(machine, "_LIMITS", [none, tmp_path / "absent", limit])
    assert machine.free_memory() == 4096


@pytest.mark.parametrize("job", ["download", "quantize"])
def test_a_step_that_hangs_is_ended(job, remote, programs, monkeypatch):
    monkeypatch.setattr(watching, "_IDLE_TICKS", 100)
    programs[job], before = SLEEPS, set(psutil.Process().children())
    with pytest.raises(SetupError, match="no progress"):
        prepare(remote)
    assert set(psutil.Process().children()) <= before
    assert not is_prepared(remote) and not leftovers(remote)


def test_quantizing_that_spins_for_ever_is_ended(source, programs, monkeypatch):
    monkeypatch.setattr(preparing, "_SECONDS", 0.1)
    programs["quantize"] = "while True: pass"
    with pytest.raises(SetupError, match=r"failed \(over"):
        prepare(source)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise ValueError('unknown architecture')", "unknown architecture"),
        ("import os; os.kill(os.getpid(), 9)", "lack of memory"),
    ],
)
def test_a_failure_names_its_cause_and_can_be_tried_again(code, cause, source, programs):
    programs["quantize"] = code
    with pytest.raises(SetupError, match=cause):
        prepare(source)
    programs["quantize"] = WRITES
    assert prepare(source).is_dir()


def test_waiting_for_another_process_is_said_and_ends(source, programs, monkeypatch, caplog):
    monkeypatch.setattr(preparing, "_LOCK_TICKS", 2)
    with FileLock(f"{cache_folder(source)}.lock"), pytest.raises(SetupError, match="still"):
        prepare(source)
    assert "Waiting for another process" in caplog.text


def test_with_no_network_only_an_earlier_download_will_do(source, programs, monkeypatch):
    def offline(name, *, local_files_only=False, **_):
        if not local_files_only:
            raise ConnectionError
        return {"some/model": source}[name]

    monkeypatch.setattr(preparing, "snapshot_download", offline)
    assert prepare("some/model").is_dir() and programs["ran"] == ["quantize"]
    with pytest.raises(SetupError, match=r"Could not download other/model \(ConnectionError\)"):
        prepare("other/model")


def test_a_folder_without_weights_is_refused(tmp_path):
    with pytest.raises(SetupError, match=r"no \.safetensors"):
        prepare(str(tmp_path))


def test_without_mistralrs_nothing_is_downloaded(remote, programs, monkeypatch):
    monkeypatch.setattr(machine, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"needs mistralrs.*LONGTHREAD_MODEL"):
        prepare(remote)
    assert not programs["ran"]


def test_mistralrs_is_required_exactly_where_it_has_a_wheel():
    listed = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    [marker] = [Requirement(line).marker for line in listed if line.startswith("mistralrs")]
    built = {"linux x86_64", "linux aarch64", "darwin arm64", "win32 AMD64"}
    for each in [*built, "darwin x86_64", "win32 ARM64", "linux ppc64le", "freebsd14 amd64"]:
        environment = dict(zip(["sys_platform", "platform_machine"], each.split(), strict=True))
        assert marker.evaluate(environment) == (each in built), each
