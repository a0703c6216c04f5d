"""Model answers on disk, so that a run of hours can stop and carry on.

The key is the prompt as a model is given it. Empty the folder after a change to a model's own code.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration


class AnswerCache(BaseCache):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def _file(self, prompt: str, llm_string: str) -> Path:
        # Ids and timestamps differ between runs, and the model sees neither.
        parts = [
            [m["id"][-1], m["kwargs"].get("content"), m["kwargs"].get("tool_calls")]
            for m in json.loads(prompt)
        ]
        return self.folder / hashlib.sha256(json.dumps([parts, llm_string]).encode()).hexdigest()

    def lookup(self, prompt: str, llm_string: str) -> list[ChatGeneration] | None:
        file = self._file(prompt, llm_string)
        if not file.exists():
            return None
        return [ChatGeneration(message=AIMessage.model_validate_json(file.read_bytes()))]

    def update(self, prompt: str, llm_string: str, return_val: Any) -> None:
        message = return_val[0].message.model_dump_json(exclude={"id"})
        self._file(prompt, llm_string).write_text(message, encoding="utf-8")

    def clear(self, **kwargs: Any) -> None:
        for file in self.folder.iterdir():
            file.unlink()
