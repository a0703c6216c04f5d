"""Zendesk: the tickets of a full JSON export, and a ticket's comments or audits from the API."""

import re
from collections.abc import Iterator

from longthread.cli.formats import markup
from longthread.cli.formats.fields import role_for
from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import NOTES, NOTICES, Conversation, attached

LISTS = ("users.json",)

_COMMENTS = ("Comment", "VoiceComment")
_SYSTEM = "-1"
# A live chat is kept as one comment.
_CHAT_LINE = re.compile(r"(?m)^\(\d\d?:\d\d:\d\d(?:\s[AP]M)?\) (?:(?!\*\*\*)([^:\n]{1,80}): )?")


def _is_comment(node: object) -> bool:
    return isinstance(node, dict) and {"author_id", "public"} <= node.keys()


def fits(node: Node) -> bool:
    return (
        (_is_comment(node) and node.get("type") in _COMMENTS)
        or "author_id" in node.first("comments")
        or "events" in node.first("audits")
        or any("requester_id" in ticket for ticket in (node, node.first("tickets")))
        or ("requester" in node and "comments" in node)
    )


def _people(node: Node) -> dict[str, Node]:
    found = [node.child(key) for key in ("requester", "submitter", "assignee")]
    found += [
        p for key in ("users", "collaborator") for p in node.list_of(key) if isinstance(p, Node)
    ]
    return {person.text("id"): person for person in found if person}


def _by_ticket(comments: list[Node], audits: list[Node]) -> dict[str, list[tuple[Node, str]]]:
    """Each comment with its date. An audit holds the ticket and the date of its events."""
    events = [(e, audit) for audit in audits for e in audit.children("events")]
    found: dict[str, list[tuple[Node, str]]] = {}
    for comment, holder in [(c, c) for c in comments] + events:
        if holder is comment or comment.get("type") in _COMMENTS:
            dated = (comment, holder.text("created_at"))
            found.setdefault(holder.text("ticket_id"), []).append(dated)
    return found or {"": []}


def _add(chat: Conversation, comment: Node, at: str, name: str, role: str) -> None:
    comment.require("body", "plain_body", "html_body")
    text = comment.text("body", "plain_body") or markup.text_of(comment.text("html_body"))
    lead, *lines = _CHAT_LINE.split(text)
    if len(lines) < 4 or lead.strip():
        files = [attached(file.text("file_name")) for file in comment.children("attachments")]
        return chat.say(comment.place, text, *files, name=name, role=role, at=at)
    for speaker, said in zip(lines[::2], lines[1::2], strict=True):
        if speaker:
            is_visitor = speaker.startswith(("Visitor ", "Web User ")) or (speaker, role) == (
                name,
                "user",
            )
            chat.say(comment.place, said, name=speaker, role="user" * is_visitor, at=at)
        else:
            chat.skip(NOTICES)


def _conversation(
    node: Node, id_: str, comments: list[tuple[Node, str]], known: dict[str, Node]
) -> Conversation:
    ticket = node.child("ticket") or node
    id_ = id_ or ticket.text("id", "ticket_id")
    chat = Conversation(id_, ticket.text("subject"), "by_date", open_cast=True)
    requester = ticket.text("requester_id") or ticket.child("requester").text("id")
    # Only staff can write a note, though mail from a stranger becomes one too.
    staff = {comment.text("author_id") for comment, _ in comments if comment.get("public") is False}
    chat.skip("later pages, which the file lacks", bool(node.get("next_page")))
    if not comments and ticket.text("description"):
        chat.skip("replies, which a list of tickets lacks")
        at = ticket.text("created_at")
        chat.say(ticket.place, ticket.text("description"), role="user", at=at)
    for comment, at in comments:
        author = comment.needed("author_id")
        if comment.flag("public") is None:
            raise comment.place.problem("public is missing, so this may be an internal note")
        if not comment["public"]:
            chat.skip(NOTES)
        elif author == _SYSTEM and not _CHAT_LINE.match(comment.text("body")):
            chat.skip(NOTICES)
        else:
            person = known.get(author) or comment.child("author")
            role = "user" if author == requester else role_for(person.text("role")) or ""
            role = role or "assistant" * bool(requester or author in staff)
            _add(chat, comment, at, person.text("name") or author, role)
    return chat


def read(documents: list[Document]) -> Iterator[Conversation]:
    lists = [d for d in documents if d.source.packed and d.source.path.endswith(LISTS)]
    listed = (p for d in lists for n in objects(d) for p in n.children("users") or [n])
    known = {person.text("id"): person for person in listed}
    for document in (d for d in documents if not any(d is other for other in lists)):
        nodes = objects(document)
        if nodes and _is_comment(nodes[0]):
            for id_, comments in _by_ticket(nodes, []).items():
                yield _conversation(nodes[0].child("ticket"), id_, comments, known)
            continue
        for node in nodes:
            node.require("comments", "audits", "tickets", "description")
            known |= _people(node)
            for ticket in node.children("tickets") if "tickets" in node else [node]:
                known |= _people(ticket.child("ticket") or ticket)
                found = _by_ticket(ticket.children("comments"), ticket.children("audits"))
                for id_, comments in found.items():
                    yield _conversation(ticket, id_, comments, known)
