"""`bench answers`, on a model that answers if the fact is in its prompt."""

import json

import pytest

from bench import fit
from longthread.memory.recall import ranking
from tests.scripted import Scripted

pytest.importorskip("langmem", reason="needs the bench group of dependencies")


def test_each_chat_is_asked_about_with_weights_fitted_without_it(tmp_path, monkeypatch, embeddings):
    from bench import answers

    said = ["My parrot is called Mango.", *(f"It rained on day {n}." for n in range(199))]
    messages = [
        {"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)
    ]
    probes = [{"question": "What is my parrot called?", "answer": "Mango", "evidence": ["m0"]}]
    chat = {"id": "pets", "messages": messages, "probes": probes}
    (tmp_path / "own.jsonl").write_text(json.dumps(chat))
    left_out = []
    monkeypatch.setattr(fit, "held_out", lambda _, chat: left_out.append(chat) or ranking.WEIGHTS)
    model = Scripted(reply=lambda prompt: "Mango" if "Mango" in str(prompt) else "No idea")
    names = [answers.RECALL_ALONE, answers.RETRIEVAL, "recent window"]

    table = answers.measure(
        tmp_path, tmp_path, model, names, 1000, answers.Sample("own", 1, None, 5)
    )

    assert [table[name]["F1"] for name in names] == [1, 1, 0]
    assert left_out == ["pets"]
