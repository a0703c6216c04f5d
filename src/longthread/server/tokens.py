"""Who a request is from: an API key, a JWT, or nobody if auth is not configured."""

import hmac
import os
import time
from collections.abc import Mapping
from functools import cache

import jwt
from starlette.exceptions import HTTPException

from longthread.archive.threads import LOCAL, NOBODY
from longthread.errors import SetupError
from longthread.runtime.environment import (
    api_keys,
    auth_is_on,
    is_dev_server,
    is_service,
    service_keys,
)
from longthread.runtime.pool import in_thread

_SHORTEST_KEY = 16
_SHORTEST_SECRET = 32
_CLOCK_DRIFT = 60  # seconds by which the issuer may be ahead
_ASYMMETRIC = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"]


def check_settings() -> None:
    services = service_keys()
    for setting, pairs in ("API_KEYS", api_keys()), ("SERVICE_KEYS", services):
        if any(name in ("", LOCAL, NOBODY) or len(key) < _SHORTEST_KEY for name, key in pairs):
            raise SetupError(
                f"LONGTHREAD_{setting} takes name:key,name:key. A key needs {_SHORTEST_KEY} "
                f"characters or more, and no one can be called {LOCAL} or {NOBODY}."
            )
    for name, key in api_keys():
        if is_service(name) and (name, key) not in services:
            raise SetupError(f"{name} is a user and a service, with different keys. Rename one.")
    if 0 < len(os.getenv("LONGTHREAD_JWT_SECRET", "")) < _SHORTEST_SECRET:
        raise SetupError(f"LONGTHREAD_JWT_SECRET needs {_SHORTEST_SECRET} characters or more.")
    if os.getenv("LONGTHREAD_JWKS_URL") and not os.getenv("LONGTHREAD_JWT_AUDIENCE"):
        raise SetupError("LONGTHREAD_JWKS_URL needs LONGTHREAD_JWT_AUDIENCE.")


@cache
def _jwks(url: str) -> jwt.PyJWKClient:
    return jwt.PyJWKClient(url, timeout=10)


def _subject(token: str) -> str | None:
    secret, url = os.getenv("LONGTHREAD_JWT_SECRET"), os.getenv("LONGTHREAD_JWKS_URL")
    audience = os.getenv("LONGTHREAD_JWT_AUDIENCE") or None
    try:
        key = _jwks(url).get_signing_key_from_jwt(token).key if url else secret
        if not key:
            return None
        claims = jwt.decode(
            token,
            key,
            algorithms=_ASYMMETRIC if url else ["HS256"],
            audience=audience,
            issuer=os.getenv("LONGTHREAD_JWT_ISSUER") or None,
            leeway=_CLOCK_DRIFT,
            options={"require": ["exp", "sub"], "verify_aud": bool(audience)},
        )
    except jwt.PyJWTError:
        return None
    user = str(claims["sub"])
    return user if int(claims["exp"]) > time.time() and not is_service(user) else None


async def identify(headers: Mapping[str, str]) -> str:
    """The caller's identity. Raises a 401 if auth is on and the token is not good."""
    if not auth_is_on():
        if is_dev_server():
            return NOBODY
        raise HTTPException(401, "A deployed server needs LONGTHREAD_API_KEYS or a JWT setting.")
    token = headers.get("authorization", "").partition(" ")[2] or headers.get("x-api-key", "")
    keys = [*service_keys(), *api_keys()]
    users = [user for user, key in keys if hmac.compare_digest(key.encode(), token.encode())]
    user = users[0] if users else await in_thread(_subject, token)
    if not token or not user or user in (LOCAL, NOBODY):
        raise HTTPException(401, "Send a valid token, as Authorization: Bearer <token>.")
    return user
