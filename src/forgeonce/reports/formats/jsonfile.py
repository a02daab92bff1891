"""Typed decoding for the JSON formats."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from forgeonce.reports.parsed import Refused, TooLarge

T = TypeVar("T")

OTHER_JSON = "is JSON in no known format. Ask the tool for SARIF, rdjson or GitLab Code Quality."


class Position(Struct, gc=False):
    line: int | None = None
    column: int | None = None


def decode(data: bytes, shape: type[T], name: str) -> T:
    try:
        return msgspec.json.decode(data, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise Refused(f"is not valid {name}: {error}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refused(f"is cut off, or is not {name}: {error}.") from None
    except RecursionError:
        raise TooLarge("is nested too deeply.") from None
