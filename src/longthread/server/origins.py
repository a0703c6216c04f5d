"""Which sites' pages may call the server."""

import json
import os
import re

from longthread.errors import SetupError

STUDIO = [
    f"https://{region}smith.langchain.com" for region in ("", "eu.", "apac.", "aws.", "azure.")
]


def added() -> list[str]:
    origins = [part.strip().rstrip("/") for part in os.getenv("LONGTHREAD_ORIGINS", "").split(",")]
    if not all(re.fullmatch(r"https?://[\w.:\[\]-]+", origin) for origin in filter(None, origins)):
        raise SetupError("LONGTHREAD_ORIGINS takes origins such as http://localhost:3000.")
    return [origin.lower() for origin in origins if origin]


def allows(origin: str) -> bool:
    cors = json.loads(os.getenv("LANGGRAPH_HTTP") or "{}").get("cors") or {}
    named = [*STUDIO, *added(), *cors.get("allow_origins", [])]
    pattern = cors.get("allow_origin_regex")
    return origin in named or "*" in named or bool(pattern and re.fullmatch(pattern, origin))
