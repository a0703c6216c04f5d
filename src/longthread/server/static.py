"""Serves the chat page's files."""

from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

from fastapi import APIRouter
from fastapi.responses import RedirectResponse, Response
from starlette.exceptions import HTTPException

router = APIRouter(include_in_schema=False)

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "mjs": "text/javascript",
    "svg": "image/svg+xml",
}


def _read(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for file in folder.iterdir():
        if file.is_dir():
            yield from _read(file, f"{prefix}{file.name}/")
        else:
            yield prefix + file.name, file.read_bytes()


_FILES = dict(_read(files("longthread.server") / "page"))


@router.get("/chat")
async def page() -> Response:
    return await asset("index.html")


@router.get("/chat/{name:path}")
async def asset(name: str) -> Response:
    if not name:  # the page's addresses are relative, so that it works under any prefix
        return RedirectResponse("../chat")
    if name not in _FILES:
        raise HTTPException(404)
    kind = _TYPES.get(name.rpartition(".")[2], "text/plain")
    return Response(_FILES[name], media_type=kind, headers=HEADERS)
