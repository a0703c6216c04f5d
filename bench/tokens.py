"""The offline estimate over real tokenizers' counts, on texts that it was not fitted on."""

import base64
import gettext
import json
import random
import re
import sysconfig
import time
import uuid
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from bench.data import load
from longthread.memory.text.tokens import Counter, estimate
from longthread.models.tokenizers import from_file, tokenizer_of

OPEN_MODEL = "HuggingFaceTB/SmolLM3-3B"
LOCALES = (
    "ru uk hi ar fa zh_Hans zh_Hant ja ko th he_IL el bn ta fi tr pl vi id_ID de nl es fr it pt_BR"
)


def open_tokenizer() -> Counter:
    return from_file(hf_hub_download(OPEN_MODEL, "tokenizer.json"))


def messages() -> dict[str, str]:
    """One customer's message in each language, written by a model for this project."""
    lines = Path(__file__).with_name("languages.tsv").read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def dense() -> dict[str, str]:
    """Text that is not made of words."""
    dice = random.Random(7)

    def code(length: int) -> str:
        return "".join(dice.choices("ABCDEFGHJKLMNPQRSTUVWXYZ0123456789", k=length))

    makers = {
        "UUIDs": lambda: str(uuid.UUID(bytes=dice.randbytes(16))),
        "hashes": lambda: dice.randbytes(20).hex(),
        "order ids": lambda: f"{code(3)}-{code(6)}",
        "digits": lambda: f"{dice.random() * 10 ** dice.randint(1, 9):.2f}",
        "URLs": lambda: f"https://shop.example.com/orders/{code(8).lower()}?ref={code(4)}&page=2",
        "base64": lambda: base64.b64encode(dice.randbytes(57)).decode(),
        "emoji": lambda: chr(dice.randint(0x1F300, 0x1F64F)),
    }
    return {name: " ".join(make() for _ in range(100)) for name, make in makers.items()}


def _conversations(data: Path) -> dict[str, str]:
    """Every second conversation: the rates were fitted on the others."""
    texts, results = {}, []
    for name in ("locomo", "bookings", "airline", "beam", "beam-1m"):
        said = [message for chat in load(data, name)[1::2] for message in chat["messages"]]
        for role in ("human", "ai"):
            texts[f"{name}, {role}"] = "\n".join(m.text for m in said if m.type == role)[:400_000]
        results += [json.loads(m.text) for m in said if m.type == "tool" and m.text[:1] == "{"]
    return texts | {
        "JSON, compact": json.dumps(results, separators=(",", ":")),
        "JSON, spaced": json.dumps(results),
        "JSON, indented": json.dumps(results, indent=2),
    }


def _code() -> dict[str, str]:
    files = {
        "Python": sorted(Path(sysconfig.get_path("stdlib")).glob("[m-z]*.py"))[::4],
        "JavaScript": sorted((Path(__file__).parents[1] / "src").rglob("*.js")),
    }
    return {
        name: "".join(path.read_text(encoding="utf-8")[:20_000] for path in paths)
        for name, paths in files.items()
    }


def _translations() -> dict[str, str]:
    """The sentences in Wagtail's catalogues, if it is installed."""
    spec, texts = find_spec("wagtail"), {}
    if not spec or not spec.origin:
        return {}
    for locale in LOCALES.split():
        found: set[str] = set()
        for path in Path(spec.origin).parent.glob(f"**/locale/{locale}/LC_MESSAGES/*.mo"):
            with path.open("rb") as file:
                catalogue = vars(gettext.GNUTranslations(file))["_catalog"]
            found |= {text for key, text in catalogue.items() if len(key) > 25 and text != key}
        texts[locale] = "\n".join(sorted(text for text in found if not re.search("[%<{]", text)))
    return texts


def measure(data: Path) -> dict[str, Any]:
    """o200k is left out unless tiktoken has it cached."""
    found = {"o200k": tokenizer_of("openai:gpt-4o"), OPEN_MODEL: open_tokenizer()}
    real = {name: count for name, count in found.items() if count}
    groups = {
        "conversations": _conversations(data),
        "code": _code(),
        "dense": dense(),
        "messages": messages(),
        "translations": _translations(),
    }
    result: dict[str, Any] = {
        group: {
            name: {by: round(estimate(text) / count(text), 2) for by, count in real.items()}
            for name, text in texts.items()
        }
        for group, texts in groups.items()
    }
    thread = [message.text for message in load(data, "beam-1m")[0]["messages"]]
    began = time.process_time()
    size = sum(map(estimate, thread))
    return result | {"seconds per million tokens": (time.process_time() - began) * 1e6 / size}
