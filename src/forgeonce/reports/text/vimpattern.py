"""Compiles a Vim errorformat pattern: first to Vim's regular expressions, as Vim does, then to Python's."""

import re
import warnings

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.reports.text.linear_matcher import Matcher

_PREFIX = re.compile(r"%([-+]?)([AEWINCZGOPQDX])")  # `%E` or `%-G`
# A comma is text, as in reviewdog, unless what follows can only start another pattern.
_NEXT_PATTERN = re.compile(r"(?<!\\), *(?=%[-+]?[AEWINCZGOPQDX])")
_NEXT_FILE = re.compile(r"(?<!\\), *(?=%f)")
# `%*[0-9]`, `%*\d`, `%f`, `\,` or a character
_ITEM = re.compile(r"%\*\[\^?.[^\]]*\]|%\*\\.|%.?|\\.|.", re.S)
# A field (NUL and its letter), `[a-z]`, `\{1,3}`, `\%(`, `\@=`, an escape, or a character
_VIM_TOKEN = re.compile(
    r"\0.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\\\{[-\d,]*\\?\}|\\%\(|\\@<?[=!]|\\.|.", re.S
)

_FILE_CHARACTER = r"[\w/\\.+,#$%~=@\x80-\U0010ffff-]"
_FIELDS = (
    {"t": ".", "r": ".*", "p": r"[- \t.]*"} | dict.fromkeys("mso", ".+") | dict.fromkeys("lcvekn", r"\d+")
)
_SETS = {"d": "0-9", "s": r" \t", "w": "0-9A-Za-z_", "a": "A-Za-z", "h": "A-Za-z_", "x": "0-9A-Fa-f"}
_SETS |= {"l": "a-z", "u": "A-Z", "o": "0-7"}
_ESCAPES = (
    {rf"\{name}": f"(?-i:[{members}])" for name, members in _SETS.items()}
    | {rf"\{name.upper()}": f"(?-i:[^{members}])" for name, members in _SETS.items()}
    | {r"\+": "+", r"\=": "?", r"\?": "?", r"\(": "(?:", r"\%(": "(?:", r"\)": ")", r"\|": "|"}
    | {r"\<": r"\b(?=\w)", r"\>": r"\b(?<=\w)", r"\t": r"\t", r"\e": r"\x1b", r"\C": "", r"\c": ""}
    | {r"\f": _FILE_CHARACTER, r"\k": r"\w", r"\i": r"\w", r"\p": r"[^\x00-\x1f]"}
)
_NAMED_SETS = {"alpha": "A-Za-z", "digit": "0-9", "alnum": "0-9A-Za-z", "space": r"\s", "blank": r" \t"}
_NAMED_SETS |= {"upper": "A-Z", "lower": "a-z", "xdigit": "0-9A-Fa-f"}


class Pattern(Struct, frozen=True):
    kind: str
    """The prefix's letter, if any. `errorformat` says what each means."""
    flag: str
    """`+` takes the whole line as the message; `-` drops the line."""
    matcher: Matcher
    sticky: bool
    """`%>`: the next line is matched from this pattern on."""
    drops_everything: bool


def compile_patterns(option: str) -> list[Pattern]:
    parts = _NEXT_PATTERN.split(option)
    parts = [each for part in parts for each in (_NEXT_FILE.split(part) if part.count("%f") > 1 else [part])]
    try:
        with warnings.catch_warnings(action="ignore"):
            return [_compile(part) for part in parts]
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        reason = error.msg if isinstance(error, re.error) else error
        raise InputError("bad_pattern", f"--efm {option!r} is not valid: {reason}.") from None


def _compile(source: str) -> Pattern:
    prefix = _PREFIX.match(source)
    flag, kind = prefix.groups() if prefix else ("", "")
    body = source[prefix.end() if prefix else 0 :]
    # Spellings from reviewdog's patterns, which Vim reads otherwise or not at all.
    if kind == "C" and body.endswith("%Z"):
        kind, body = "Z", body.removesuffix("%Z")
    body = re.sub("^%#", " %#", body)
    body = re.sub(r"(%\\\w|%\.)\\\+", r"\1%+", body)  # `%\d\+`
    items = _ITEM.findall(body)
    fields, vim = {}, ""
    for item, following in zip(items, [*items[1:], ""], strict=False):
        name = item[1:]
        if item[0] != "%":
            vim += name or (f"\\{item}" if item in ".*^$~[" else item)
        elif name == "f" or name in _FIELDS:
            if name in fields:
                raise ValueError(f"{item} appears twice")
            bounded = following[:1] not in ("", "%", "\\")
            fields[name] = _FIELDS.get(name) or (".+?" if bounded else f"(?:[A-Za-z]:)?{_FILE_CHARACTER}+")
            vim += f"\0{name}"
        elif name in ("+", "?"):  # In reviewdog, short for `%\+` and `%\?`.
            vim += f"\\{name}"
        elif len(name) > 1:
            vim += name[1:] + r"\+"
        elif name and name in "%\\.^$~[#":
            vim += "*" if name == "#" else name
        elif name != ">":
            raise ValueError(f"{item} is not an item")
    matcher = Matcher(_translate(vim, fields), 0 if r"\C" in vim else re.I)
    return Pattern(
        kind, flag, matcher, "%>" in items, flag + kind == "-G" and body in ("%.%#", "%.%+", "%m", "%s")
    )


def _translate(vim: str, fields: dict[str, str]) -> str:
    atoms: list[str] = []
    groups: list[int] = []
    for token in _VIM_TOKEN.findall(vim):
        if token.startswith(r"\@") and atoms:
            atoms[-1] = f"(?{token[2:]}{atoms[-1]})"
            continue
        atoms.append(_atom(token, fields) if atoms or token != "*" else r"\*")
        if atoms[-1] == "(?:":
            groups.append(len(atoms) - 1)
        elif atoms[-1] == ")" and groups:
            start = groups.pop()
            atoms[start:] = ["".join(atoms[start:])]
    return "".join(atoms)


def _atom(token: str, fields: dict[str, str]) -> str:
    if token[0] == "\0" and token[1:] in fields:
        return f"(?P<{token[1]}>{fields[token[1]]})"
    if token in _ESCAPES:
        return _ESCAPES[token]
    if token.startswith(r"\{"):
        bounds = token[2:-1].removesuffix("\\")
        return f"{{{bounds.removeprefix('-') or '0,'}}}{'?' if bounds.startswith('-') else ''}"
    if token[0] == "[" and len(token) > 1:
        return re.sub(r"\[:(\w+):\]", lambda named: _NAMED_SETS.get(named[1], named[0]), token)
    if token[0] == "\\" and token[1:].isalnum():
        raise ValueError(f"{token} is not supported")
    return token if token in (".", "*") else re.escape(token[-1])
