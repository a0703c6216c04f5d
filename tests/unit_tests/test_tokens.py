"""The estimate, other counters, the correction by usage, and models' own tokenizers."""

import asyncio
import gc
import hashlib
import json
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiktoken
from huggingface_hub import constants, hf_hub_download
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from tokenizers import Tokenizer

from bench.tokens import OPEN_MODEL, dense, messages
from longthread.memory.text import tokens
from longthread.memory.text.tokens import (
    MAX_SCALE,
    MESSAGE_OVERHEAD,
    MIN_SCALE,
    OMITTED,
    corrected,
    count_json,
    count_messages,
    count_text,
    counting,
    estimate,
    excerpt,
    head,
    scaled,
    split,
)
from longthread.models import tokenizers
from longthread.models.embedded import EmbeddedChat
from longthread.models.preparing import cache_folder
from longthread.models.tokenizers import tokenizer_of
from tests.scripted import Scripted

MESSAGES = messages()
O200K = {
    "English": 66,
    "Russian": 77,
    "Ukrainian": 98,
    "Hindi": 93,
    "Arabic": 84,
    "Persian": 78,
    "Chinese": 68,
    "Chinese, traditional": 77,
    "Japanese": 90,
    "Korean": 88,
    "Thai": 89,
    "Hebrew": 93,
    "Greek": 124,
    "Bengali": 84,
    "Tamil": 105,
    "Swahili": 87,
    "Finnish": 92,
    "Turkish": 89,
    "Polish": 96,
    "Vietnamese": 84,
    "Indonesian": 70,
    "German": 73,
    "Dutch": 69,
    "Spanish": 73,
    "French": 76,
    "Italian": 85,
    "Portuguese": 80,
}
ORDERS = [{"id": n, "status": "shipped", "items": [{"price": 12.5 * n}]} for n in range(20)]
TEXTS = dense() | {
    "code": Path(tokens.__file__).read_text(encoding="utf-8"),
    "compact JSON": json.dumps(ORDERS, separators=(",", ":")),
    "indented JSON": json.dumps(ORDERS, indent=2),
    "Markdown": "## Plan\n\n| Step | Owner |\n|------------|------------|\n"
    + "| **Back up** the database | the team on call |\n| Run `migrate` | you |\n" * 3,
}
COUNTERS = [
    estimate,
    scaled(2.5),
    lambda text: len(text.split()),
    lambda text: -(-len(text) // 20),
    lambda text: len(text) // 3 + 3 * (len(text) % 2),  # a longer text can count as less
]


@pytest.mark.parametrize("language", MESSAGES)
def test_the_estimate_is_near_the_recorded_count_of_o200k(language):
    assert 0.95 <= estimate(MESSAGES[language]) / O200K[language] <= 1.4


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_is_near_a_real_count(real, kind):
    assert 0.95 <= estimate(TEXTS[kind]) / real(TEXTS[kind]) <= 1.4


@given(st.lists(st.text(st.characters(), max_size=40) | st.just("\ud83d"), max_size=8))
def test_the_estimates_of_lines_add_up(texts):
    lines = [text + "\n" for text in texts]
    assert 0 <= sum(map(estimate, lines)) - estimate("".join(lines)) <= len(lines)


@given(st.text(min_size=1) | st.integers(1, 99).map(" ".__mul__))
def test_no_text_is_free(text):
    assert estimate(text) > 0


def test_a_counter_is_in_force_only_inside_its_block():
    text = "one two three"
    with counting(len):
        with pytest.raises(KeyError), counting(lambda _: 99):
            assert count_text(text) == 99
            raise KeyError
        assert count_messages([HumanMessage(text)]) == MESSAGE_OVERHEAD + 13
        assert count_json([text]) == 17
    assert count_text(text) == estimate(text) == 3


async def test_concurrent_runs_keep_their_own_counters():
    async def run(size):
        with counting(lambda _: size):
            await asyncio.sleep(0)
            return await asyncio.to_thread(count_text, "same")

    assert await asyncio.gather(run(1), run(2)) == [1, 2]


def test_counts_are_remembered_up_to_a_bound():
    @dataclass
    class Unhashable:
        seen: list = field(default_factory=list)

        def __call__(self, text):
            self.seen.append(text)
            return 1

    counter = Unhashable()
    for _ in range(2):
        with counting(counter):
            count_text("first")
    assert counter.seen == ["first"]
    with counting(counter):
        for text in [*map(str, range(10_000)), "first"]:
            count_text(text)
    assert counter.seen.count("first") == 2


def test_counting_keeps_no_text_alive():
    text = type("Text", (str,), {})("My address is a secret.")
    alive = weakref.ref(text)
    count_text(text)
    del text
    gc.collect()
    assert alive() is None


@given(st.text(max_size=200), st.integers(1, 20), st.integers(0, 80), st.sampled_from(COUNTERS))
def test_cuts_fit_under_any_counter(part, times, budget, count):
    text = f"{part}. " * times
    with counting(count):
        start, short, pieces = head(text, budget), excerpt(text, budget), split(text, budget)
    assert text.startswith(start) and count(start) <= budget
    assert count(short) <= budget and (short == text) == (count(text) <= budget)
    assert "".join(pieces) == text
    assert all(count(piece) <= budget or len(piece) == 1 for piece in pieces)


def test_cuts_use_their_room_when_tokens_are_long():
    text = "internationalization " * 100
    with counting(lambda text: len(text.split())):
        assert head(text, 30) == "internationalization " * 30
        assert excerpt(text, 100) == text
        assert OMITTED in excerpt(text, 40) and count_text(excerpt(text, 40)) == 40
        assert len(split(text, 30)) == 4


def test_the_scale_rises_at_once_and_falls_slowly():
    scale = corrected(1, 2000, 3000)
    assert 1.5 <= scale < 1.6
    assert scaled(scale)("word " * 100) >= 150
    history = [scale]
    for _ in range(60):
        history.append(corrected(history[-1], 2000, round(2000 / history[-1])))
    assert history == sorted(history, reverse=True)
    assert history[1] > 1.45 and 1 <= history[-1] < 1.05


@pytest.mark.parametrize(
    ("counted", "reported"),
    [(0, 50), (30, 280), (250, 320), (2000, 0), (2000, 400)],
    ids=["empty", "small", "template", "unreported", "cached"],
)
def test_a_misleading_report_changes_nothing(counted, reported):
    assert corrected(1.2, counted, reported) == 1.2


@given(st.floats(MIN_SCALE, MAX_SCALE), st.integers(0, 10**6), st.integers(0, 10**9))
def test_the_scale_is_bounded(scale, counted, reported):
    assert MIN_SCALE <= corrected(scale, counted, reported) <= MAX_SCALE


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    (folder := cache_folder("some/model")).mkdir(parents=True)
    return folder


def test_an_embedded_model_has_its_tokenizer_once_it_is_prepared(real, folder):
    assert tokenizer_of("local:some/model") is None
    (folder / "tokenizer.json").symlink_to(path := hf_hub_download(OPEN_MODEL, "tokenizer.json"))
    count = tokenizer_of("local:some/model")
    assert count is tokenizer_of(EmbeddedChat(source="some/model"))
    text = "\n".join(MESSAGES.values()) * 3
    whole = Tokenizer.from_file(path).compile().encode(text, add_special_tokens=False)
    assert count(text) == len(whole)
    assert count("<|im_end|>") > 1 and count("\ud83d") == 1


def test_a_damaged_tokenizer_is_passed_over(folder):
    (folder / "tokenizer.json").write_text("{")
    assert tokenizer_of("local:some/model") is None


@pytest.fixture
def vocabulary(tmp_path, monkeypatch):
    """Where tiktoken would cache o200k, with a vocabulary of single bytes standing in for it."""
    ranks, loads, parts = {bytes([n]): n for n in range(256)}, [], []
    encoding = tiktoken.Encoding(
        "bytes", pat_str=r"\S+|\s", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 256}
    )
    encode = encoding.encode_ordinary
    monkeypatch.setattr(encoding, "encode_ordinary", lambda t: parts.append(t) or encode(t))
    monkeypatch.setattr(tiktoken, "get_encoding", lambda name: loads.append(name) or encoding)
    monkeypatch.setitem(tokenizers._DIGESTS, "o200k_base", hashlib.sha256(b"whole").hexdigest())
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    path = tmp_path / "fb374d419588a4632f3f557e76b4b70aebbca790"
    return SimpleNamespace(path=path, loads=loads, parts=parts)


def test_tiktoken_is_not_asked_for_what_it_would_download(vocabulary):
    assert tokenizer_of("openai:gpt-4o") is None
    vocabulary.path.write_bytes(b"who")
    assert tokenizer_of("openai:gpt-4o") is None
    assert not vocabulary.loads


def test_tiktoken_takes_special_tokens_as_text_and_long_words_by_parts(vocabulary):
    vocabulary.path.write_bytes(b"whole")
    count = tokenizer_of("openai:gpt-4o")
    assert count is tokenizer_of(ChatOpenAI(model="gpt-4o-mini", api_key="none"))
    assert count("<|endoftext|>") == 13
    assert count("a" * 100_000) == 100_000
    assert max(map(len, vocabulary.parts)) <= 2000


def test_other_models_have_no_tokenizer(vocabulary, monkeypatch):
    vocabulary.path.write_bytes(b"whole")
    elsewhere = "http://127.0.0.1:1/v1"
    others = ["openai:llama3", "anthropic:claude", Scripted()]
    others.append(ChatOpenAI(model="gpt-4o", api_key="none", base_url=elsewhere))
    assert not any(map(tokenizer_of, others))
    monkeypatch.setenv("OPENAI_BASE_URL", elsewhere)
    assert tokenizer_of("openai:gpt-4o") is None
