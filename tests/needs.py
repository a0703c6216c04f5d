"""A newcomer's machine may lack a program or a model, and then a test skips. CI may not."""

import os

import pytest


def need(found, what):
    if not found:
        (pytest.fail if os.getenv("FULL_TESTS") else pytest.skip)(f"needs {what}")
    return found


def probe(what, attempt):
    """A program on PATH may still not work, so the only test of it is to use it."""
    try:
        return attempt()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
    need(False, f"{what} ({cause})")
