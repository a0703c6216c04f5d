"""The text of a message that a help desk keeps as HTML."""

import re
from html import unescape

# By pattern, because `html.parser` takes quadratic time on tags that are never closed.
_TOKEN = re.compile(r"<(?P<end>/?)(?P<tag>[a-zA-Z!][^\s<>/]*+)(?P<rest>[^<>]*+)>|[^<]++|<")
_HREF = re.compile(r"""\bhref=["']([^"']*+)""")
_BLOCKS = {"p", "div", "tr", "ul", "ol", "li", "pre", "blockquote", "h1", "h2", "h3", "h4", "hr"}
_UNSEEN = {"style", "script", "head"}


def text_of(html: str) -> str:
    if not re.search(r"<[a-zA-Z][^<>]*+>", html):
        return unescape(html)
    parts: list[str] = []
    link, label, unseen, verbatim = "", 0, False, False
    for token in _TOKEN.finditer(html):
        tag, ends = (token["tag"] or "").lower(), bool(token["end"])
        starts_line = not parts or parts[-1].endswith("\n")
        if tag in _UNSEEN:
            unseen = not ends
        elif unseen:
            continue
        elif not tag:
            text = token[0] if verbatim else re.sub(r"[ \t\n]+", " ", token[0])
            parts += filter(
                None, [unescape(text.lstrip() if starts_line and not verbatim else text)]
            )
        elif tag == "br" or (tag in _BLOCKS and not starts_line and parts[-1] != "- "):
            parts.append("\n")
        elif tag == "img":
            parts.append("[image]")
        elif tag == "td" and ends:
            parts.append(" ")
        elif tag == "a" and not ends:
            link, label = unescape((_HREF.findall(token["rest"]) or [""])[0]), len(parts)
        elif tag == "a" and link:
            parts += [f" ({link})"] * ("".join(parts[label:]).strip() not in link)
            link = ""
        verbatim = not ends if tag == "pre" else verbatim
        parts += ["- "] * (tag == "li" and not ends)
    return "".join(parts).strip()
