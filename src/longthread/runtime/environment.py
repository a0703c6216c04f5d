"""What the environment says about where this process runs."""

import os
from ipaddress import ip_address
from pathlib import Path


def home() -> Path:
    return Path(os.getenv("LONGTHREAD_HOME") or "~/.longthread").expanduser().absolute()


def is_dev_server() -> bool:
    return os.getenv("LANGSMITH_LANGGRAPH_API_VARIANT") == "local_dev"


def auth_is_on() -> bool:
    names = ("LONGTHREAD_API_KEYS", "LONGTHREAD_JWT_SECRET", "LONGTHREAD_JWKS_URL")
    return any(map(os.getenv, names))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
