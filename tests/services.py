"""Starts real servers on loopback, for tests and benchmarks."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx
import psycopg
from langgraph_sdk import get_sync_client

from longthread.storage.sqlite import _Compressed

PROJECT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
AEGRA = os.getenv("AEGRA_PYTHON")  # of an environment with Aegra and this project


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    def __init__(self, command, folder, env=None, **options):
        self.command, self.folder, self.options = [*map(str, command)], folder, options
        self.env = {**os.environ, **(env or {})}
        self.log = folder / f"{uuid4().hex[:8]}.log"

    def ready(self):
        raise NotImplementedError

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, httpx.HTTPError, psycopg.Error):
                self.ready()
                return self
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"{self.command} did not start:\n{self.log.read_text()[-4000:]}")

    def kill(self, how=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait()

    def __exit__(self, *error):
        self.kill()


class Server(Process):
    """`langgraph dev` on `config` or on the project's own, with its files in `folder`."""

    def __init__(self, folder, env, command=None, config=None):
        folder.mkdir(exist_ok=True)
        if not (folder / "src").exists():
            (folder / "src").symlink_to(PROJECT / "src")
            shutil.copy(PROJECT / "langgraph.json", folder)
        if config:
            (folder / "langgraph.json").write_text(json.dumps(config))
        port = free_port()
        self.url, self.home = f"http://127.0.0.1:{port}", folder / "home"
        dev = [BIN / "langgraph", "dev", "--no-browser", "--no-reload", "--n-jobs-per-worker", "10"]
        quiet = {"LANGGRAPH_NO_VERSION_CHECK": "true", "LANGGRAPH_CLI_NO_ANALYTICS": "1"}
        env = {**quiet, "LONGTHREAD_HOME": str(self.home), **env}
        super().__init__([*(command or dev), "--port", port], folder, env)

    def ready(self):
        httpx.get(f"{self.url}/info").raise_for_status()

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return get_sync_client(url=self.url, api_key=None, headers=headers)

    def get(self, path, token=None, **params):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.get(
            f"{self.url}/longthread/threads{path}", params=params, headers=headers, timeout=60
        )

    def post(self, path, token=None, **body):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.post(
            f"{self.url}/longthread/threads{path}", json=body, headers=headers, timeout=60
        )

    def restart(self, forgetting=False):
        """`kill -9`. A dev server is `forgetting` all of its records if it has not saved them."""
        self.kill()
        if forgetting:
            shutil.rmtree(self.folder / ".langgraph_api")
        self.__enter__()

    @property
    def storage(self):
        """The environment of a command that is to use the same storage."""
        return {name: self.env.get(name, "") for name in ("LONGTHREAD_HOME", "DATABASE_URL")}

    def stored(self):
        """Every row in PostgreSQL, or every byte in SQLite's files and its rows uncompressed."""
        if url := self.env.get("DATABASE_URL"):
            with psycopg.connect(url) as connection:
                tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
                names = [name for [name] in connection.execute(tables).fetchall()]
                return str([connection.execute(f"TABLE {name}").fetchall() for name in names])
        files = [file.read_bytes() for file in self.home.glob("*.sqlite*")]
        with closing(sqlite3.connect(self.home / "checkpoints.sqlite")) as connection:
            rows = "SELECT type, checkpoint FROM checkpoints UNION SELECT type, value FROM writes"
            values = [*map(_Compressed().loads_typed, connection.execute(rows))]
        return b"".join(files).decode("latin-1") + str(values)

    def transcript(self, thread, token=None):
        page = self.get(f"/{thread}/transcript", token, start=0, limit=1000).raise_for_status()
        return [entry["text"] for entry in page.json()["messages"]]


def aegra(folder, env, graphs=None):
    """One Aegra worker process, on langgraph.json with any further `graphs`."""
    command = [AEGRA, "-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1"]
    server = Server(folder, {"REDIS_BROKER_ENABLED": "true", **env}, command)
    config = json.loads((PROJECT / "langgraph.json").read_text())
    config["graphs"] |= graphs or {}
    (folder / "langgraph.json").write_text(json.dumps(config))
    return server


class Redis(Process):
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        super().__init__(
            ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""], folder
        )

    def ready(self):
        socket.create_connection(("127.0.0.1", self.port)).close()


class Postgres(Process):
    def __init__(self, folder, options):
        port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{port}"
        command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-N", 200]
        super().__init__(command, folder, **options)

    def ready(self):
        psycopg.connect(self.url).close()

    def __exit__(self, *error):
        self.kill(signal.SIGQUIT)

    def check_pgvector(self):
        with psycopg.connect(self.database()) as connection:
            connection.execute("CREATE EXTENSION vector")

    def database(self):
        name = f"db{uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


@contextmanager
def postgres():
    """A new cluster, from the programs on PATH. PostgreSQL will not run as root."""
    with tempfile.TemporaryDirectory() as name:
        options = {"user": "nobody"} if os.geteuid() == 0 else {}
        if options:
            shutil.chown(name, "nobody")
        command = ["initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(command, cwd=name, check=True, capture_output=True, **options)
        with Postgres(Path(name), options) as server:
            yield server
