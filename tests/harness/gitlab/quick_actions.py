"""Finds the quick actions in a note: lines of top-level paragraphs that open with a known command."""

import re

_COMMAND = re.compile(
    r"/(approve|unapprove|merge|close|reopen|draft|ready|label|unlabel|relabel|assign|unassign|title|lock"
    r"|assign_reviewer|request_review|milestone|rebase|target_branch|subscribe|todo|spend|award|react|cc)"
    r"(?: +(.*?))?\s*",
    re.IGNORECASE,
)
_BLOCK = re.compile(r'<(/?)(?:blockquote|li)\b|<p data-sourcepos="(\d+):\d+-(\d+):')


def extract(body):
    """The text that GitLab stores, and each (command, argument) that it runs."""
    text = body.replace("\r", "")
    lines, commands = text.split("\n"), []
    if text.startswith("/") or "\n/" in text:
        for number in _paragraph_lines(text):
            if match := _COMMAND.fullmatch(lines[number]):
                commands.append((match[1].lower(), match[2] or ""))
                lines[number] = None
    return "\n".join(line for line in lines if line is not None).rstrip(" \t\n\v\f\0"), commands


def _paragraph_lines(text):
    from cmarkgfm import Options, github_flavored_markdown_to_html

    depth = 0
    for tag in _BLOCK.finditer(github_flavored_markdown_to_html(text, Options.CMARK_OPT_SOURCEPOS)):
        if not tag[2]:
            depth += -1 if tag[1] else 1
        elif not depth:
            yield from range(int(tag[2]) - 1, int(tag[3]))
