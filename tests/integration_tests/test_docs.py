"""The docs' Python examples run, and their links lead somewhere."""

import re

import pytest

from tests.services import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{n}")
    for page in PAGES
    for n, code in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text()))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, server, model_env, monkeypatch):
    for name, value in {**model_env, "OPENAI_API_KEY": "none"}.items():
        monkeypatch.setenv(name, value)
    assert "assert " in code, "an example shows its result"
    exec(code.replace("http://127.0.0.1:2024", server.url), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
