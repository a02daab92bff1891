"""Jinja in a sandbox, less whatever could differ between two runs."""

from collections.abc import Mapping

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from forgeonce.repo.template import MAX_FILE_BYTES, template_error


class Renderer:
    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values
        self._lf = ImmutableSandboxedEnvironment(
            undefined=StrictUndefined, keep_trailing_newline=True, finalize=_printable
        )
        del self._lf.globals["lipsum"], self._lf.filters["random"]
        self._crlf = self._lf.overlay(newline_sequence="\r\n")

    def render(self, source: bytes, path: str) -> bytes:
        """Render a file's content, or a name in its path. `path` is for messages."""
        jinja = self._crlf if b"\r\n" in source else self._lf
        output = bytearray()
        try:
            for piece in jinja.from_string(source.decode()).generate(self._values):
                output += piece.encode()
                if len(output) > MAX_FILE_BYTES:
                    raise ValueError(f"it renders to more than {MAX_FILE_BYTES} bytes")
        except TemplateSyntaxError as error:
            raise template_error(path, f"line {error.lineno}: {str(error.message).rstrip('.')}") from None
        except Exception as error:  # An expression can raise anything.
            raise template_error(path, str(error).rstrip(".") or type(error).__name__) from None
        return bytes(output)


def _printable(value: object) -> object:
    """Refuse what Python would print as `None`, `Undefined` or a memory address."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Undefined):
        return str(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _printable(item)
    elif value is None:
        raise ValueError("it prints a value that is null")
    elif not isinstance(value, str | int | float):
        raise ValueError(f"it prints a {type(value).__name__}, which is not text; try `| join` or `| list`")
    return value
