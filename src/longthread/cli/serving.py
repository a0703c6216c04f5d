"""`longthread serve`: the dev server with the project's configuration, from any folder."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from longthread.errors import SetupError
from longthread.runtime.environment import auth_is_on, home, is_loopback

WORKERS = 10


def configuration(package: Path) -> dict[str, Any]:
    """`langgraph.json`, which a wheel carries inside the package, with its paths made absolute."""
    packed = package / "langgraph.json"
    file = packed if packed.exists() else package.parent.parent / "langgraph.json"
    prefix = json.dumps(package.as_posix())[1:-1]
    config: dict[str, Any] = json.loads(file.read_text().replace("./src/longthread", prefix))
    del config["env"]  # already loaded, from the folder that the command was run in
    return config


def start(host: str, port: int, package: Path) -> None:
    if not is_loopback(host) and not auth_is_on():
        raise SetupError(
            f"On {host}, anyone could read every thread. Set LONGTHREAD_API_KEYS or a JWT setting."
        )
    if not find_spec("langgraph_api"):
        raise SetupError("The server is an extra. Install Longthread again, with [server].")
    data = home()
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := data / "server").mkdir(mode=0o700, exist_ok=True)
    (folder / "langgraph.json").write_text(json.dumps(configuration(package), indent=2))
    os.chdir(folder)
    quiet = {"LANGGRAPH_NO_VERSION_CHECK": "true", "LANGGRAPH_CLI_NO_ANALYTICS": "1"}
    options = f"--no-browser --no-reload --n-jobs-per-worker {WORKERS} --port {port}".split()
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--host", host, *options]
    os.execve(sys.executable, command, {**quiet, **os.environ, "LONGTHREAD_HOME": str(data)})
