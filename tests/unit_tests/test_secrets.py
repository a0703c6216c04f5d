"""A secret stays in the transcript, and is in nothing that is copied from it."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from longthread import LongthreadMiddleware
from longthread.archive import threads
from longthread.memory.text.secrets import mask
from tests.harness import Chat

SECRETS = [
    ("Password:\n{}", "Tr0ub4dor&3"),
    ("my password\n{}\nplease check", "hunter22"),
    ("password: {}", "swordfish"),
    ("The password for the portal is {}.", "Blue-Kettle9"),
    ("my password for example.com is {}, thanks", "p@ssW0rd"),
    ("I changed my password to {} yesterday", "Spring2027!"),
    ("my password is {}.", "correcthorse"),
    ('the passphrase is "{}"', "green tea at noon"),
    ("login ann, password {} ok?", "abc123xyz"),
    ("Server=db;pwd={};", "letmein"),
    ("export AWS_SECRET_ACCESS_KEY={}", "q9Zt/K7mdEn+bPxRfiCY" + "exAmpleKey0123456789"),
    ("export STORAGE_KEY='{}'", "b3f1c2d4e5a6"),
    ('{{"client_secret": "{}"}}', "Zx81-qqT"),
    ("mi contraseña es {}", "Gato2024"),
    ("密码是{}。", "abc12345"),
    ("my pin is {}", "4821"),
    ("use {} for mail", "SG." + "a1" * 11 + "." + "b" * 43),
    ("card {}", "4111-1111-1111-1111"),
    ("card {}", "4111 – 1111 – 1111 – 1111"),
    ("card-{}", "4111-1111-1111-1111"),
    ("card {}", "6200 0000 0000 0000 000"),
    ("order 12 {} exp 12/29", "4242 4242 4242 4242"),
    ("ref 2026 {}", "4242 4242 4242 4242"),
]


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_it_is_in_no_summary_ticket_title_or_recalled_line(form, secret):
    chat, said = Chat(keep_last_k=0), form.format(secret)
    chat.say(said)
    chat.run({"summarize_now": True})
    state = chat.say(f"What was that again: {form.format('')[:30]}".replace("\n", " "))
    copies = [
        state["summary"],
        state["recalled"],
        chat.model.last_prompt,
        chat.model.summary_requests,
        chat.record.handoff(chat.settings).markdown(),
        threads.listed(chat.graph.store, None),
    ]
    assert secret[:12] not in str(copies)
    assert chat.transcript[0] == said


@pytest.mark.parametrize(
    "text",
    [
        "My password is expired.",
        "I forgot my password, my order is AB-1234.",
        "The password reset link for order AB-1234 is broken.",
        "connect(user=db_user, password=db_password)",
        "password = request.form['password']",
        "The secret is patience.",
        "My API key obtained on March 10, 2024 allows 1,200 calls.",
        "I need to pin 2024 versions.",
        "Call 0113 496 0000 on 2026-03-14.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize("ours_first", [True, False])
def test_what_another_middleware_redacts_stays_redacted(ours_first):
    def read(page: int) -> str:
        """Read a page."""
        return "Write to bob@example.com. " + "lorem ipsum " * 150

    def step(_):
        call = {"name": "read", "args": {"page": 1}, "id": str(len(chat.model.prompts))}
        return AIMessage("", tool_calls=[call]) if len(chat.model.prompts) <= 15 else "Finished."

    chat = Chat()
    chat.model.reply = step
    both = [
        LongthreadMiddleware(max_prompt_tokens=2000),
        PIIMiddleware("email", apply_to_tool_results=True),
    ]
    stores = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    chat.graph = create_agent(chat.model, [read], middleware=both[:: ours_first or -1], **stores)
    first = {"role": "user", "content": "I am ann@example.com. Read the book.", "id": "1"}
    chat.run({"messages": [first]})
    assert "Read the book." in chat.model.last_prompt
    stored = chat.graph.store.search(("longthread",), limit=1000)
    assert "@example.com" not in str([chat.model.prompts, chat.model.summary_requests, stored])
    assert "Read the book." in threads.listed(chat.graph.store, None)[0]["title"]


@pytest.mark.parametrize("ids", [True, False])
def test_a_history_that_is_resent_unredacted_is_still_known(ids):
    chat, history = Chat(), []
    both = [LongthreadMiddleware(triggers=["turns"]), PIIMiddleware("email")]
    stores = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    chat.graph = create_agent(chat.model, middleware=both, **stores)
    for n, text in enumerate(["I am ann@example.com.", *"abcdefg"]):
        history.append({"role": "user", "content": text, "id": str(n) if ids else None})
        reply = chat.run({"messages": history})["messages"][-1]
        history.append({"role": "ai", "content": reply.text, "id": reply.id if ids else None})
    assert len(chat.transcript) == 16
