"""The routes behind the page and the terminal."""

from fastapi import APIRouter

from longthread.server import editing, reading, static, view

router = APIRouter()
for part in (static, reading, view, editing):
    router.include_router(part.router)
