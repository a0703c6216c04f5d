"""Longthread, driven through its whole graph, behind the same interface as the peers."""

from itertools import count
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from longthread import Context, builder
from longthread.memory.text.messages import created_at
from longthread.memory.text.tokens import head
from tests.scripted import Scripted, notes


def filler(**options: Any) -> Scripted:
    """A summary model whose notes fill the summary and tell nothing, so they cannot help recall."""
    numbers = count()

    def three_notes(request: str) -> str:
        tags = ["".join(chr(97 + int(d)) for d in f"{next(numbers):06d}") for _ in range(3)]
        return notes(*(f"A placeholder note that is marked {tag}." for tag in tags))

    return Scripted(summary=three_notes, **options)


def prose(tokens: int, **options: Any) -> Scripted:
    """A summary model for the peers, which writes `tokens` of new text each time."""
    numbers = count()
    text = "A placeholder note. " * tokens
    return Scripted(reply=lambda _: head(f"{next(numbers)} {text}", tokens), **options)


class Longthread:
    def __init__(self, summary_model: Any, budget: int, **settings: Any) -> None:
        self.chat = Scripted()  # records the prompt; a real model is then asked with it
        self.context = Context(
            model=self.chat, summary_model=summary_model, max_prompt_tokens=budget, **settings
        )
        self.graph = builder.compile(checkpointer=InMemorySaver(), store=InMemoryStore())
        self.config: Any = {"configurable": {"thread_id": str(uuid4())}}

    def send(self, given: dict[str, Any]) -> dict[str, Any]:
        return dict(self.graph.invoke(given, self.config, context=self.context))

    def replay(self, messages: list[BaseMessage], step: int = 200) -> None:
        """Import the conversation, as `longthread import` does."""
        for n in range(0, len(messages), step):
            self.send({"messages": messages[n : n + step], "import_only": True})
        self.send({"summarize_now": True})
        self.end = self.graph.get_state(self.config)

    def set_budget(self, budget: int, summary: int) -> None:
        """Go on at this budget, with a summary of exactly this size that holds no evidence."""
        self.context = self.context.model_copy(update={"max_prompt_tokens": budget})
        text = head("A placeholder note. " * summary, summary)
        self.graph.update_state(self.config, {"summary": text}, as_node="commit")
        self.end = self.graph.get_state(self.config)

    def memory(self) -> list[BaseMessage]:
        return [HumanMessage(self.end.values["summary"]), *self.end.values["messages"]]

    def prompt(self, question: str) -> list[BaseMessage]:
        """Each question forks from the end of the conversation, and is asked on its last day."""
        asked = {"role": "user", "content": question}
        asked["created_at"] = created_at(self.end.values["messages"][-1])
        self.graph.invoke({"messages": [asked]}, self.end.config, context=self.context)
        return list(self.chat.prompts.pop())
