"""Who is the user and who answers, where the file does not say or the flags say otherwise."""

from collections.abc import Iterable

from longthread.cli.formats.fields import bare, key_of, plain, role_for
from longthread.cli.formats.rows import Conversation, Hints, Row, quoted
from longthread.errors import InputError

_SIDES = ("user", "assistant")
# In a log with only these roles, `system` is a prompt. In any other it is "Ann joined the chat".
_OF_MODELS = {"user", "human", "assistant", "ai", "model", "gpt", "system", "developer", "tool"}


class Cast:
    def __init__(self, chat: Conversation, hints: Hints) -> None:
        self._named = {key_of(name): "user" for name in hints.user}
        self._named |= {key_of(name): "assistant" for name in hints.agent}
        self._open, self._roles = chat.open_cast, dict[str, str]()
        self._taken = set(self._named.values())
        # With one side named, everyone else is on the other.
        self._others = [side for side in _SIDES if side not in self._taken] * (
            len(self._taken) == 1
        )
        for row in chat.rows:
            if role := self._stated(row):
                self._taken.add(role)
                self._roles.setdefault(key_of(row.name), role)
        self.has_prompts = all(bare((r.role or r.name)[:100]) in _OF_MODELS for r in chat.rows)

    def _stated(self, row: Row) -> str | None:
        role = self._named.get(key_of(row.role)) or role_for(row.role or row.name)
        return (role in (None, *_SIDES) and self._named.get(key_of(row.name))) or role

    def of(self, row: Row) -> tuple[str, str]:
        """The role and the name. Raises ValueError with the cause."""
        name, role = plain(row.name), self._stated(row)
        if role:
            return role, "" if role_for(name) and not row.role else name
        if plain(row.role):
            raise ValueError(f"{quoted(row.role)} is not a role; name it with --user or --agent")
        if not name:
            raise ValueError("the message has no role or speaker")
        if (key := key_of(name)) not in self._roles:
            free = self._others or [side for side in _SIDES if side not in self._taken]
            if not free and (self._named or not self._open):
                raise ValueError(f"say who {quoted(name)} is, with --user or --agent")
            self._roles[key] = free[0] if free else "assistant"
            self._taken.add(self._roles[key])
        return self._roles[key], name


def check_names(chats: Iterable[Conversation], hints: Hints) -> None:
    """A misspelt name would silently put every speaker on the other side."""
    rows = [row for chat in chats for row in chat.rows] if hints.user or hints.agent else []
    heard = {key_of(name): name for row in rows for name in (row.name, row.role) if name}
    is_needed = any(not row.role and not role_for(row.name) for row in rows)
    names = (*hints.user, *hints.agent)
    if is_needed and heard.keys().isdisjoint(map(key_of, names)):
        speakers = ", ".join(quoted(plain(name)) for name in [*heard.values()][:10])
        raise InputError(f"Nobody is called {quoted(names[0])}. The speakers include {speakers}.")
