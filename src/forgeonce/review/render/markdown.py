"""Turns other people's text into Markdown that shows it and does nothing else.

Forges find mentions and references after rendering, where a backslash is gone, so such words become code.
GitLab runs a `/command` that opens a raw line, so no line does.
"""

import re
from urllib.parse import quote

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_OUR_TAGS = re.compile(r"(?<=<!--) (?=assent:marker|forgeonce:)")
_PIECE = re.compile(r"(?<!`)`([^`]+)`(?!`)|[^\s`]+|`+")
_ACTIVE = re.compile(
    r"[@$]|#\w|[!%&]\d|[%~]\S|://|www\.|:[\w+-]+:|\[\w+:\w|\b[0-9a-fA-F]{7,64}\b|\b(?:[A-Z][A-Z0-9_]+|[Gg][Hh])-\d|^/"
    r"|\{[-+]|[-+]\}"
)
_WRAPPED = re.compile(r"""([("']?)(.+?)([)"']?[.,;:]?)""")
_SYNTAX = re.compile(r"[\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)])")
_COMMAND = re.compile(r"[ \t]*/\w[\w-]*(?:\s|$)")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_REFERENCE = re.compile(r"/(?:issues|pulls?|merge_requests|commit|work_items|epics)/[0-9a-f]+\b")


def clean(text: str) -> str:
    """Line breaks as `\\n`, and no character that a forge would drop or a reader could not see."""
    text = _CONTROL.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n"))
    return _OUR_TAGS.sub("\u00a0", text)


def cut(text: str, size: int) -> str:
    """At most `size` bytes of UTF-8."""
    data = text.encode()
    return text if len(data) <= size else data[: max(0, size - 3)].decode(errors="ignore") + "…"


def prose(text: str) -> str:
    """One line of text. What its author put between backticks stays code."""
    parts: list[tuple[bool, str]] = []
    text, at = " ".join(clean(text).split()), 0
    for piece in _PIECE.finditer(text):
        parts.append((False, text[at : piece.start()]))
        at = piece.end()
        if piece[1] and piece[1].strip():
            parts.append((True, piece[1]))
        elif _ACTIVE.search(piece[0]) and (word := _WRAPPED.fullmatch(piece[0])):
            parts += [(False, word[1]), (True, word[2]), (False, word[3])]
        else:
            parts.append((False, piece[0]))
    merged: list[tuple[bool, str]] = []  # Two code spans that touch would read as one longer delimiter.
    for is_code, part in parts:
        if merged and merged[-1][0] == is_code:
            merged[-1] = (is_code, merged[-1][1] + part)
        elif part:
            merged.append((is_code, part))
    line = "".join(_span(part) if is_code else _escape(part) for is_code, part in merged)
    return _OPENS_BLOCK.sub(r"\1\\\2", line)


def code(text: str) -> str:
    return _span(" ".join(clean(text).split()) or "-")


def link(label: str, url: str | None) -> str:
    """`label` is Markdown already. A link to an issue or a commit would be a cross-reference."""
    return page_link(label, None if _REFERENCE.search(url or "") else url)


def page_link(label: str, url: str | None) -> str:
    """A link to a page that the forge's adapter has named, which may be a commit's or this request's."""
    if not url or not re.match(r"https?://\w", url) or len(url) > 1000:
        return label
    return f"[{label}]({quote(url, safe=':/?#&=%+,;')})"


def fenced(lines: list[str] | tuple[str, ...], tag: str = "") -> str:
    """A code block with exactly these lines."""
    fence = "`" * max(3, _longest_run("\n".join(lines)) + 1)
    # Markdown takes a fence's own indent off every line in it.
    indent = " " if any(line.startswith("/") and _COMMAND.match(line) for line in lines) else ""
    return "\n".join(indent + line for line in (fence + tag, *lines, fence))


def without_commands(markdown: str) -> str:
    """Markdown as it is, except that no line can be a quick action."""
    lines, fence = [], ""
    for line in markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n"):
        if found := _FENCE.match(line):
            if not fence:
                fence = found[1]
            elif found[1].startswith(fence) and not found[2].strip():
                fence = ""
        elif _COMMAND.match(line):
            if not fence and not line.startswith(("    ", "\t")):
                line = line.replace("/", "&#47;", 1)
            elif line.startswith("/"):
                line = " " + line
        lines.append(line)
    return "\n".join(lines)


def folded(title: str, markdown: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{markdown}\n\n</details>"


def _escape(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _SYNTAX.sub(r"\\\g<0>", text)


def _span(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    pad = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
