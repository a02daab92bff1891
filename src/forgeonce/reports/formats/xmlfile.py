"""Streams the XML formats, refusing entity declarations and deep nesting."""

from collections.abc import Collection, Iterator
from xml.parsers import expat

from msgspec import Struct

from forgeonce.reports.parsed import Refused, TooLarge

MAX_DEPTH = 100

_CHUNK = 2**20


class Element(Struct):
    tag: str
    attributes: dict[str, str]
    parent: "Element | None"
    pieces: list[str]

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()


def elements(data: bytes, name: str, roots: Collection[str]) -> Iterator[Element]:
    """Every element as it closes, so children come before their parent."""
    opened: list[Element] = []
    closed: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if not opened and tag not in roots:
            raise Refused(f"is not {name}: its root element is <{tag[:60]}>.")
        if len(opened) >= MAX_DEPTH:
            raise TooLarge(f"is nested more than {MAX_DEPTH} elements deep.")
        opened.append(Element(tag, attributes, opened[-1] if opened else None, []))

    def doctype(_name: str, _system: str | None, _public: str | None, declares: bool) -> None:
        if declares:
            raise Refused("declares XML entities or a DTD of its own, which are not read.")

    data = data.lstrip()
    # A file with a byte order mark is UTF-8 by now, whatever it declares.
    parser = expat.ParserCreate("utf-8" if b"utf-16" in data[:80].lower() else None)
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: closed.append(opened.pop())
    parser.CharacterDataHandler = lambda text: opened[-1].pieces.append(text)
    parser.StartDoctypeDeclHandler = doctype
    for at in range(0, len(data) + 1, _CHUNK):
        try:
            parser.Parse(data[at : at + _CHUNK], at + _CHUNK > len(data))
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise Refused(f"is cut off, or is not {name}: {error}.") from None
        yield from closed
        closed.clear()
