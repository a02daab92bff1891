"""The contents of a structured file, the same for every format: values, their exact form and their lines."""

import math
import re
from decimal import Decimal

from msgspec import Struct

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 64


class Unreadable(Exception):
    """A file that does not parse, breaks a limit, or means different things to different parsers."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {reason}" if line else reason)
        self.reason = reason
        self.line = line


class Node(Struct, frozen=True, gc=False):
    value: object
    """What a rule sees."""
    form: str
    """The type and, for a scalar, the exact value. Comparing goes by this, since `1 == 1.0 == True`."""
    line: int
    children: "dict[str, Node] | list[Node] | None" = None
    evaluable: bool = True
    """False if it holds NUL, where CEL would cut the text short, NaN, which is beyond no bound, or an HCL
    expression, whose value is not known."""
    order: tuple[str, ...] = ()
    """The names of an HCL body's blocks. Their order can matter, although that of a mapping's keys cannot."""

    def exact(self) -> object:
        """A JSON value that differs whenever the contents do."""
        if isinstance(self.children, dict):
            return [self.form, {key: child.exact() for key, child in self.children.items()}, *self.order]
        return [self.form, [child.exact() for child in self.children or ()]]


def scalar(value: str | int | Decimal | None, line: int) -> Node:
    if isinstance(value, str):
        return Node(value, f"text {value}", line, None, "\0" not in value)
    if isinstance(value, Decimal):
        rounded = float(value)
        return Node(rounded, f"float {_digits(value)}", line, None, not math.isnan(rounded))
    return Node(value, f"{type(value).__name__} {value}", line)


def number(value: int | Decimal, negated: bool, line: int) -> Node:
    """For a format whose readers tell `-0` from `0`."""
    if negated and not value:
        return Node(scalar(value, line).value, "negative zero", line)
    if negated:
        value = value.copy_negate() if isinstance(value, Decimal) else -value  # A minus would round it.
    return scalar(value, line)


def _digits(value: Decimal) -> str:
    """The same for `1.50` and `15e-1`, and not rounded, as a float or `normalize` would be."""
    sign, digits, exponent = value.as_tuple()
    if isinstance(exponent, str):
        return str(value)
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' * sign}{kept}e{exponent + len(digits) - len(kept)}" if kept else "0"


def mapping(children: dict[str, Node], line: int, form: str = "mapping") -> Node:
    evaluable = all(child.evaluable and "\0" not in key for key, child in children.items())
    return Node({key: child.value for key, child in children.items()}, form, line, children, evaluable)


def sequence(children: list[Node], line: int, form: str = "list") -> Node:
    evaluable = all(child.evaluable for child in children)
    return Node([child.value for child in children], form, line, children, evaluable)


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise Unreadable(f"larger than {limit // 2**20} MiB")


def check_depth(depth: int, line: int | None) -> None:
    if depth > MAX_DEPTH:
        raise too_deep(line)


def too_deep(line: int | None = None) -> Unreadable:
    return Unreadable(f"nested more than {MAX_DEPTH} deep", line)


def duplicate(key: str, line: int) -> Unreadable:
    return Unreadable(f"duplicate key {key[:80]!r}", line)


def refuse_disputed(characters: re.Pattern[str], text: str) -> None:
    if found := characters.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise Unreadable(f"parsers disagree on U+{ord(found[0]):04X}; write it as an escape", line)
