"""Each reader, on damaged copies of a good file, gives messages or a clear error."""

import io
import json
import random

import pytest

from longthread.cli.formats.reading import Hints, read_file
from longthread.errors import InputError
from tests import exports
from tests.unit_tests.test_exports import CHAIN, DUMPS, messages_to_dict

JSON = {
    "ChatGPT": exports.CHATGPT,
    "Claude": exports.CLAUDE,
    "ShareGPT": exports.SHAREGPT,
    "Zendesk": exports.ZENDESK,
    "Intercom": exports.INTERCOM,
    "Telegram": exports.TELEGRAM,
    "LangChain": messages_to_dict(CHAIN),
    "LangGraph": {"values": {"messages": DUMPS}, "checkpoint": {"thread_id": "t"}},
    "JSON": {
        "data": [{"id": 1, "messages": [{"author": {"role": "user"}, "text": "a", "ts": 1e9}]}]
    },
}
ZIPS = {"Slack": exports.SLACK, "Messenger": exports.MESSENGER}
TEXTS = {
    "iOS": exports.WHATSAPP_IOS,
    "Android": exports.WHATSAPP_ANDROID,
    "help desk": exports.HELP_DESK,
    "tweets": exports.TWEETS,
    "dialogue": exports.DIALOGUE,
}
VALUES = [
    None,
    True,
    -1,
    0,
    1e300,
    float("nan"),
    10**30,
    "",
    " ",
    "\ud83d",
    "\0",
    "<|>",
    "<a>",
    "9" * 12,
]
VALUES += [
    [],
    {},
    [[]],
    [{}],
    [None],
    {"type": []},
    "user",
    "tool",
    "13/13/13",
    "0001-01-01T00:00+23:59",
]
PIECES = [
    *':[]-,;"\n\t /.~#9٩²\u200e\u00a0\u2028',
    "```\n",
    "---\n",
    "PM",
    "99:99",
    "+99:99",
    "\nA: ",
]


def _slots(value):
    keys = (
        [*value]
        if isinstance(value, dict)
        else range(len(value))
        if isinstance(value, list)
        else []
    )
    return [slot for key in keys for slot in [(value, key), *_slots(value[key])]]


def damaged_json(value, dice):
    value = json.loads(json.dumps(value))
    for _ in range(dice.randint(1, 3)):
        if slots := _slots(value):
            (holder, key), (other, its) = dice.choice(slots), dice.choice(slots)
            if dice.random() < 0.25:
                del holder[key]
            else:
                new = other[its] if dice.random() < 0.3 else dice.choice(VALUES)
                holder[key] = json.loads(json.dumps(new))
    return value


def damaged_text(text, dice):
    for _ in range(dice.randint(1, 4)):
        at = dice.randrange(len(text) + 1)
        text = text[:at] + dice.choice(["", *PIECES]) + text[at + dice.choice([0, 0, 1, 9]) :]
    return text


def damaged(name, dice):
    if name in TEXTS:
        return damaged_text(TEXTS[name], dice).encode()
    if name in JSON:
        return json.dumps(damaged_json(JSON[name], dice)).encode()
    files = ZIPS[name]
    path = dice.choice([path for path in files if path.endswith(".json")])
    data = bytearray(exports.zipped({**files, path: damaged_json(files[path], dice)}))
    for _ in range(3 * (dice.random() < 0.3)):
        data[dice.randrange(len(data))] = dice.randrange(256)
    return bytes(data)


@pytest.mark.parametrize("name", [*JSON, *ZIPS, *TEXTS])
def test_a_damaged_file_is_read_or_refused(name, request):
    dice, outcomes = random.Random(name), set()
    for _ in range(request.config.getoption("--fuzz")):
        try:
            export = read_file(io.BytesIO(damaged(name, dice)), Hints())
        except InputError as error:
            assert str(error).endswith(".") and len(str(error)) < 1000
            outcomes.add("refused")
        else:
            assert all(m.model_dump_json() for each in export.transcripts for m in each.messages)
            outcomes.add("read")
    assert outcomes == {"read", "refused"}
