"""The contents of a structured file, the same for every format: values, their exact form and their lines."""

import math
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
    """False if it holds NUL, where CEL would cut the text short, or NaN, which is beyond no bound."""

    def exact(self) -> object:
        """A JSON value that differs whenever the contents do."""
        if isinstance(self.children, dict):
            return [self.form, {key: child.exact() for key, child in self.children.items()}]
        return [self.form, [child.exact() for child in self.children or ()]]


def scalar(value: str | int | Decimal | None, line: int) -> Node:
    if isinstance(value, str):
        return Node(value, f"text {value}", line, None, "\0" not in value)
    if isinstance(value, Decimal):
        number = float(value)
        return Node(number, f"float {_digits(value)}", line, None, not math.isnan(number))
    return Node(value, f"{type(value).__name__} {value}", line)


def _digits(number: Decimal) -> str:
    """The same for `1.50` and `15e-1`, and not rounded, as a float or `normalize` would be."""
    sign, digits, exponent = number.as_tuple()
    if isinstance(exponent, str):
        return str(number)
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' * sign}{kept}e{exponent + len(digits) - len(kept)}" if kept else "0"


def mapping(children: dict[str, Node], line: int, form: str = "mapping") -> Node:
    evaluable = all(child.evaluable and "\0" not in key for key, child in children.items())
    return Node({key: child.value for key, child in children.items()}, form, line, children, evaluable)


def sequence(children: list[Node], line: int, form: str = "list") -> Node:
    evaluable = all(child.evaluable for child in children)
    return Node([child.value for child in children], form, line, children, evaluable)


def check_depth(depth: int, line: int | None) -> None:
    if depth > MAX_DEPTH:
        raise Unreadable(f"nested more than {MAX_DEPTH} deep", line)


def duplicate(key: str, line: int) -> Unreadable:
    return Unreadable(f"duplicate key {key[:80]!r}", line)
