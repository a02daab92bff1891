"""The runners of reviewdog's settings file, as entries for `reports`."""

import re

from msgspec import Struct, ValidationError, convert

from forgeonce.documents import parse
from forgeonce.documents.tree import Unreadable
from forgeonce.errors import InputError
from forgeonce.model import SEVERITIES
from forgeonce.onboarding.known_linters import installable
from forgeonce.reports.format_table import Reader

FILE_NAMES = (".reviewdog.yaml", ".reviewdog.yml", "reviewdog.yaml", "reviewdog.yml")
"""In the order in which reviewdog looks for them."""
_USUAL_PATTERNS = {
    "mypy": r"%f:%l:(?:%c:)? (?:%t\w+: )?%m",
    "pylint": r"%f:%l:%c: %t%n: %m",
    "flake8": r"%f:%l:%c: %t%n %m",
}
"""What people write for these linters' default text. The linter's name reads it better: the patterns lose
the rules' names, and mypy prints some lines with no column."""


class _Runner(Struct, frozen=True):
    cmd: str
    name: str | None = None
    format: str | None = None
    errorformat: list[str] | None = None
    level: str | None = None


class _File(Struct, frozen=True):
    runner: dict[str, object] | None = None


class Converted(Struct):
    reports: dict[str, dict[str, object]] = {}
    warnings: list[str] = []
    """What could not be carried over."""


def converted(file: str, data: bytes) -> Converted:
    try:
        runners = convert(parse(data, "yaml")[0].value or {}, _File).runner or {}
    except Unreadable as error:
        raise InputError("unreadable_file", f"{file}:{error.line or 1}: {error.reason}") from None
    except ValidationError as error:
        raise InputError("unreadable_file", f"{file} is not reviewdog's settings file: {error}") from None
    result = Converted()
    for key, value in runners.items():
        try:
            runner = convert(value, _Runner)
        except ValidationError as error:
            result.warnings.append(f"{file}: the runner {key} is left out: {error}.")
            continue
        name = runner.name or key
        while name in result.reports:
            name += f"-{key}"
        entry: dict[str, object] = {"run": runner.cmd.strip()}
        result.reports[name] = entry
        # With neither a format nor patterns, reviewdog takes the runner's name for the format.
        format = _name_for_patterns(runner) if runner.errorformat else runner.format or runner.name or key
        try:
            Reader(format, () if format else runner.errorformat or ())
            entry.update({"format": format} if format else {"efm": runner.errorformat})
        except InputError as error:
            result.warnings.append(
                f"{file}: the format of {name} will be told from its output. {error.detail}"
            )
        if (level := (runner.level or "").lower()) in SEVERITIES:
            entry["default_severity"] = level
        elif level:
            result.warnings.append(f"{file}: the level of {name} is unknown, and is left out.")
    return result


def _name_for_patterns(runner: _Runner) -> str | None:
    for linter in installable(runner.cmd):
        usual = _USUAL_PATTERNS.get(linter.name)
        if usual and all(re.fullmatch(usual, pattern) for pattern in runner.errorformat or ()):
            return linter.name
    return None
