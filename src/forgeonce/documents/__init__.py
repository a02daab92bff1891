"""Structured files, read into one `tree` of values that know their lines. `shape` checks such a tree.

The formats are `yaml`, `json`, `json5`, `toml` and `hcl`. Each module is imported on use, and has `read`. If
the format has comments it also has `comment_spans`, from which `comments` tells what each one is about.
"""

from codecs import BOM_UTF8
from importlib import import_module
from typing import Literal

from forgeonce.documents.comments import Comment, situate
from forgeonce.documents.tree import Node, Unreadable, check_size, too_deep

Format = Literal["yaml", "json", "json5", "toml", "hcl"]
_SUFFIXES: dict[str, Format] = {
    "yaml": "yaml",
    "yml": "yaml",
    "json": "json",
    "json5": "json5",
    "toml": "toml",
    "hcl": "hcl",
    "tf": "hcl",
    "tfvars": "hcl",
}
_COMMENT_SIGNS: dict[Format, bytes] = {"yaml": b"#", "json": b"", "json5": b"/", "toml": b"#", "hcl": b"#/"}
"""A file with none of its format's bytes has no comment, and need not be scanned."""


def format_of(path: str) -> Format | None:
    _, dot, suffix = path.rpartition(".")
    return _SUFFIXES.get(suffix.lower()) if dot else None


def parse(data: bytes, format: Format) -> list[Node]:
    """A file's documents, of which there is at least one. Raises Unreadable."""
    check_size(len(data))
    try:
        documents: list[Node] = import_module(f"{__name__}.{format}").read(_text(data, format))
    except UnicodeError:
        raise Unreadable("not valid UTF-8 text") from None
    except RecursionError:
        raise too_deep() from None
    except (ValueError, ArithmeticError):
        raise Unreadable("a number is too large") from None
    return documents


def comments_in(data: bytes, format: Format) -> list[Comment]:
    """The comments of a file that `parse` accepts. JSON has none."""
    if not any(sign in data for sign in _COMMENT_SIGNS[format]):
        return []
    text = _text(data, format)
    spans = import_module(f"{__name__}.{format}").comment_spans(text)
    return situate(text, spans, bom=data.startswith(BOM_UTF8))


def _text(data: bytes, format: Format) -> str:
    text = data.decode("utf-8-sig")
    return text if format == "hcl" else text.replace("\r\n", "\n")  # A heredoc keeps its line endings.
