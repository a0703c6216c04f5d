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
    return any(map(os.getenv, (*names, "LONGTHREAD_SERVICE_KEYS")))


def _listed(name: str) -> list[str]:
    return [part.strip() for part in os.getenv(name, "").split(",") if part.strip()]


def api_keys() -> list[tuple[str, str]]:
    """Each user's name and key."""
    return [pair.partition(":")[::2] for pair in _listed("LONGTHREAD_API_KEYS")]


def service_keys() -> list[tuple[str, str]]:
    """The same for backends. A key that is given no name keeps any that it has as a user's."""
    names = {key: name for name, key in api_keys()}
    return [
        part.partition(":")[::2] if ":" in part else (names.get(part, "service"), part)
        for part in _listed("LONGTHREAD_SERVICE_KEYS")
    ]


def is_service(identity: str) -> bool:
    return any(identity == name for name, _ in service_keys())


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
