"""One thread of the real graph, in memory, on a scripted model."""

from uuid import uuid4

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from longthread import Context, Record, builder
from longthread.archive.chapters import Archive
from tests.scripted import Scripted


class Chat:
    def __init__(self, **context):
        self.model = Scripted()
        self.context = {"model": self.model, "triggers": ["turns", "tokens", "long_message"]}
        self.context |= context
        self.graph = builder.compile(checkpointer=InMemorySaver(), store=InMemoryStore())
        self.id = str(uuid4())
        self.config = {"configurable": {"thread_id": self.id}}

    def run(self, given, config=None, **options):
        return self.graph.invoke(given, config or self.config, context=self.context, **options)

    def say(self, *texts, **options):
        for text in texts:
            state = self.run({"messages": [{"role": "user", "content": text}]}, **options)
        return state

    def fill(self, turns):
        return self.say(*(f"Filler number {n} about gardening." for n in range(turns)))

    def fold(self, *messages):
        return self.run({"messages": list(messages), "import_only": True, "summarize_now": True})

    def edit(self, summary):
        self.graph.update_state(self.config, {"summary": summary})

    @property
    def state(self):
        return self.graph.get_state(self.config).values

    @property
    def settings(self):
        return Context(**self.context)

    @property
    def record(self):
        return Record.of(self.graph, self.id)

    @property
    def chapters(self):
        return Archive(self.graph.store, self.id).chain(self.state.get("chapter"))

    @property
    def transcript(self):
        return [entry["text"] for entry in self.record.transcript(0, 1000)["messages"]]


def tool_step(*results, prefix="call"):
    calls = [{"name": "look", "args": {"n": n}, "id": f"{prefix}{n}"} for n in range(len(results))]
    answers = [ToolMessage(text, tool_call_id=f"{prefix}{n}") for n, text in enumerate(results)]
    return [AIMessage("", tool_calls=calls), *answers]


def assert_calls_have_results(prompt):
    waiting = set()
    for message in prompt:
        if isinstance(message, ToolMessage):
            assert message.tool_call_id in waiting
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            waiting = {call["id"] for call in getattr(message, "tool_calls", [])}
    assert not waiting


class Status(Exception):
    """What providers' clients raise."""

    def __init__(self, status_code):
        self.status_code = status_code


def fail(error):
    def raising(_):
        raise error

    return raising
