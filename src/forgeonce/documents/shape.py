"""Checking a YAML file against a shape made of `Section`s, with every problem reported by its line."""

import difflib
import json
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct

from forgeonce.documents import parse
from forgeonce.documents.tree import Node, Unreadable
from forgeonce.errors import InputError

NAME, POINTER = r"^[A-Za-z0-9][A-Za-z0-9._-]*$", r"^(/.*)?$"
_PATTERNS = {NAME: "a name of letters, digits and . _ -", POINTER: "a pointer that starts with /"}
"""What an error says in place of each of these regular expressions."""


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping whose keys are known."""


class Problem(Struct, frozen=True, order=True):
    line: int
    message: str


class InvalidFile(InputError):
    """Everything that is wrong with one file."""

    def __init__(self, name: str, problems: list[Problem]) -> None:
        self.name, self.problems = name, sorted(problems)
        lines = [f"{name}:{problem.line}: {problem.message}" for problem in self.problems]
        super().__init__("invalid_policy", "\n".join(lines))

    def facts(self) -> dict[str, object]:
        return {"file": self.name, "problems": self.problems}


def read_file(name: str, data: bytes, shape: type[Section]) -> Node:
    """The one YAML document in `data`, which is then known to fit `shape`."""
    try:
        root, *others = parse(data, "yaml")
    except Unreadable as error:
        raise InvalidFile(name, [Problem(error.line or 1, error.reason)]) from None
    problems = [Problem(other.line, "only one document is allowed") for other in others[:1]]
    if problems := problems + _problems(root, shape, "the file"):
        raise InvalidFile(name, problems)
    return root


def line_of(node: Node, *path: str | int) -> int:
    """The line of what `path` leads to, or of as much of it as exists."""
    for step in path:
        children: Any = node.children
        if isinstance(children, dict) and step not in children:
            break
        node = children[step]
    return node.line


def _problems(node: Node, shape: Any, name: str) -> list[Problem]:
    """msgspec stops at the first error and knows no lines, so it is asked about each part in turn."""
    bare = get_args(shape)[0] if get_origin(shape) is Annotated else shape
    children, found = node.children, []
    if isinstance(bare, type) and issubclass(bare, Section):
        return _section_problems(node, bare, name)
    if get_origin(bare) is list and isinstance(children, list):
        found = [problem for item in children for problem in _problems(item, get_args(bare)[0], name)]
    if get_origin(bare) is dict and isinstance(children, dict):
        keys, values = get_args(bare)
        for key, item in children.items():
            found += _problems(Node(key, "", item.line), keys, name) + _problems(item, values, key)
    try:
        msgspec.convert(node.value, shape)
    except msgspec.ValidationError as error:
        return found or [Problem(node.line, f"{name}: {_explained(error, node, bare)}")]
    return found


def _explained(error: msgspec.ValidationError, node: Node, shape: Any) -> str:
    if node.form.startswith("tagged"):
        return "YAML reads a leading ! as a tag, so put the text in quotes"
    if node.value == [] and "length >= 1" in str(error):
        return "must not be empty"
    options = () if get_origin(shape) in (dict, list) else (shape, *get_args(shape))
    literal = next((each for each in options if get_origin(each) is Literal), None)
    plain = (words for pattern, words in _PATTERNS.items() if pattern in str(error))
    wanted = f"one of {', '.join(map(str, get_args(literal)))}" if literal else next(plain, None)
    return (
        f"must be {wanted}, not {json.dumps(node.value, ensure_ascii=False)[:80]}" if wanted else str(error)
    )


def _section_problems(node: Node, shape: type[Section], name: str) -> list[Problem]:
    fields = {field.name: field for field in msgspec.structs.fields(shape)}
    if not isinstance(node.children, dict):
        return [Problem(node.line, f"{name}: expected a mapping with keys among {', '.join(fields)}")]
    absent = [key for key, field in fields.items() if field.required and key not in node.children]
    found = [Problem(node.line, f"missing key {key!r}") for key in absent]
    for key, child in node.children.items():
        if key in fields:
            found += _problems(child, fields[key].type, key)
        else:
            close = difflib.get_close_matches(key, fields, 1)
            advice = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(fields)}"
            found.append(Problem(child.line, f"unknown key {key[:80]!r}; {advice}"))
    return found
