"""The React hook behind Agent Chat UI, against a real server."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.integration_tests.conftest import echoed
from tests.needs import probe


def test_the_whole_chat_is_drawn_and_edit_and_regenerate_work(server, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("use_stream"), tmp_path / "client")
    install = ["npm", "install", "--silent", "--no-audit", "--engine-strict"]
    probe("Node.js and npm", lambda: subprocess.run(install, cwd=folder, check=True, timeout=120))
    done = subprocess.run(["node", "chat.js", server.url], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    seen, lines = json.loads(done.stdout), [f"Line {n}" for n in range(20)]
    assert seen["chat"]["texts"] == seen["regenerated"]["texts"] == echoed(*lines)
    assert seen["regenerated"]["isNew"]
    assert seen["edited"]["texts"] == echoed(*lines[:6], "Edited")
    thread = seen["edited"]["thread"]
    assert server.transcript(thread) == seen["edited"]["texts"]
    assert "Line 7" not in server.get(f"/{thread}/memory").text
