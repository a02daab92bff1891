"""The program that renders: Jinja's sandbox, less whatever could differ between two runs.

It is a process of its own because that sandbox bounds neither memory nor time. It imports nothing of
forgeonce, for a fast start. It reads its limits and values, then answers each source with bytes or a cause,
with the variables that the source refers to, and with those that it needs and lacks.
"""

import marshal
import re
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

from jinja2 import Environment, StrictUndefined, TemplateSyntaxError, Undefined, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

_ADDRESS = re.compile(r"<(?:generator|function|built-in|bound|[\w.]+ object) [^<>]*at 0x[0-9a-fA-F]+>")
_UNDEFINED = re.compile(r"(?:line \d+: )?'(\w+)' is undefined")


class _Null:
    """A null that can be tested, and that no filter or operator can turn into the text `None`."""

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return other is None or other is self

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> NoReturn:
        raise ValueError("it prints a value that is null")


_NULL = _Null()


def _guarded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _guarded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_guarded, value))
    return _NULL if value is None else value


def _printable(value: object) -> object:
    """Refuse what Python would print as `None`, `Undefined` or a memory address."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Undefined | _Null | None):
        return str(_guarded(value))
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _printable(item)
    elif not isinstance(value, str | int | float) or _ADDRESS.search(str(value)):
        raise ValueError("it prints something that is not text; try `| join` or `| list`")
    return value


def _json_null(value: object) -> None:
    if value is not _NULL:
        raise ValueError(
            f"{value} has no JSON form" if isinstance(value, Undefined) else "it has no JSON form"
        )


def _environment() -> Environment:
    jinja = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, keep_trailing_newline=True, finalize=_printable
    )
    del jinja.globals["lipsum"], jinja.filters["random"]
    jinja.tests["none"] = lambda value: value is None or value is _NULL
    jinja.policies["json.dumps_kwargs"] = {"sort_keys": True, "default": _json_null}
    return jinja


def _render(
    jinja: Environment, source: bytes, values: Mapping[str, object], max_bytes: int, used: set[str]
) -> bytes | str:
    output = bytearray()
    try:
        tree = jinja.parse(source.decode())
        used.update(name.name for name in tree.find_all(nodes.Name) if name.ctx == "load")
        for piece in jinja.from_string(tree).generate(values):
            output += piece.encode()
            if len(output) > max_bytes:
                return f"it renders to more than {max_bytes} bytes"
        return bytes(output)
    except MemoryError:
        return "rendering it takes too much memory"
    except TemplateSyntaxError as error:
        return f"line {error.lineno}: {error.message}"
    except Exception as error:  # An expression can raise anything.
        place, frame = "", error.__traceback__
        while frame:
            if frame.tb_frame.f_code.co_filename == "<template>":
                place = f"line {frame.tb_lineno}: "
            frame = frame.tb_next
        return place + (str(error)[:300] or type(error).__name__)


def _missing(jinja: Environment, source: bytes, values: Mapping[str, object]) -> set[str]:
    """Render again with a stand-in for each missing value, so that one with a `default` is not named."""
    stand_ins: dict[str, object] = {}
    while True:
        cause = _render(jinja, source, {**values, **stand_ins}, 2**20, set())
        found = _UNDEFINED.fullmatch(cause) if isinstance(cause, str) else None
        if not found or found[1] in stand_ins:
            return set(stand_ins)
        stand_ins[found[1]] = "0"


def _main() -> None:
    max_bytes, memory, seconds, values = marshal.load(sys.stdin.buffer)
    values, lf = _guarded(values), _environment()
    crlf = lf.overlay(newline_sequence="\r\n")
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # A lower limit is in force, or the system has none.
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    while True:
        source = marshal.load(sys.stdin.buffer)
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, seconds)  # Its signal ends the process, even within C code.
        used: set[str] = set()
        answer = _render(crlf if b"\r\n" in source else lf, source, values, max_bytes, used)
        missing = (
            _missing(lf, source, values)
            if isinstance(answer, str) and _UNDEFINED.fullmatch(answer)
            else set()
        )
        marshal.dump((answer, used, missing), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
