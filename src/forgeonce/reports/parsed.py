"""What a format's parser returns and raises."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from forgeonce.model import Edit, Finding, Severity
from forgeonce.text import one_line

MAX_BYTES = 512 * 2**20
MAX_FINDINGS = 1_000_000
MAX_LINE_NUMBER = 2**31 - 1
SILENT = "printed nothing and gave no exit status"

_WORDS: dict[Severity, str] = {
    "error": "error|err|severe|fatal|fatal error|failure|blocker|critical|major|high|e|f|x|✖|×|✗|✘|❌",
    "warning": "warning|warn|minor|medium|w|⚠|‼|!",
    "info": "info|information|note|notice|hint|help|style|suggestion|remark|none|low|i|n|ℹ",
}
SEVERITY_WORDS = {word: level for level, words in _WORDS.items() for word in words.split("|")}


class Parsed(Struct):
    """What was read from one run's output. Its findings have no source yet, and the tool's own paths."""

    findings: list[Finding]
    tool: str | None = None
    """Set only by a format that names its tool in a clean report too."""
    warnings: tuple[str, ...] = ()
    refusal: "Refused | None" = None
    """Why these may not be all of the findings."""
    conclusive: bool = True
    """The output shows by itself that the tool finished, as a document or a line of success does."""
    doubt: str | None = None
    """Why it may have checked less than it seems to. The text goes on from the source's name."""
    entered: tuple[str, ...] = ()
    """The folders that make or Ninja says it worked in. A relative path may start from any of them."""


class Refused(Exception):
    """The report does not show a completed run. The text goes on from the report's name."""

    code = "bad_report"
    findings: Sequence[Finding] = ()
    """Those that were read even so."""


class Failed(Refused):
    """The report itself says that the tool failed."""

    code = "failed_run"

    def __init__(self, reason: str) -> None:
        super().__init__(f"records a failed run: {excerpt(reason)}")


class Unread(Refused):
    """Text that has findings, in a form that is not known."""

    def __init__(self, sign: str, text: str) -> None:
        super().__init__(
            f"speaks of {sign}, in a form that could not be read: {excerpt(text)}\n"
            "Even with --exec, this needs another format, such as SARIF, or patterns given with --efm."
        )


class Unrecognised(Refused):
    """Text with no finding in it, and no sign of success."""

    def __init__(self, text: str) -> None:
        super().__init__(
            f"holds no finding and does not say that the tool succeeded: {excerpt(text)}\n"
            "Run the tool with --exec, so that its exit status decides, or describe its output with --efm."
        )


class Unreadable(Refused):
    code = "unreadable_report"


class TooLarge(Refused):
    code = "report_too_large"


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"is larger than {MAX_BYTES >> 20} MiB.")


def finding_at(
    path: str | None,
    line: int | str | None = None,
    column: int | str | None = None,
    *,
    message: str,
    level: str | None = None,
    rule: str | None = None,
    url: str | None = None,
    edits: tuple[Edit, ...] = (),
) -> Finding:
    """A finding with no source yet. The numbers and the level may be as the tool wrote them."""
    return Finding("", rule, path, position(line), severity(level), message, position(column), url, edits)


@lru_cache(maxsize=64)
def severity(word: str | None) -> Severity | None:
    return SEVERITY_WORDS.get(word.strip().rstrip(".:;,").lower()) if word else None


@lru_cache(maxsize=4096)
def position(value: int | str | None) -> int | None:
    """A line or column number; null for the zeros, negatives and blanks that stand for none."""
    if isinstance(value, str):
        value = int(value) if value.isdecimal() and len(value) <= 10 else None
    return value if value and 0 < value <= MAX_LINE_NUMBER else None


def collect(findings: Iterable[Finding]) -> list[Finding]:
    """The findings as a list, stopping at the limit. A refusal on the way keeps those before it."""
    found: list[Finding] = []
    try:
        found.extend(islice(findings, MAX_FINDINGS + 1))
    except Refused as refusal:
        refusal.findings = found
        raise
    if len(found) > MAX_FINDINGS:
        raise TooLarge(f"holds more than {MAX_FINDINGS:,} findings.")
    return found


def attempt(read: Callable[[], list[Parsed]]) -> list[Parsed]:
    """The runs that were read, or one that says why not."""
    try:
        return read()
    except Refused as refusal:
        return [Parsed(list(refusal.findings), refusal=refusal)]
    except OSError as error:
        return [Parsed([], refusal=Unreadable(f"cannot be read: {error.strerror}."))]


def excerpt(text: str) -> str:
    """A tool's words on one line, short enough for an error message."""
    text = text.strip()
    if len(text) > 400:
        # Cut between words, so that masking still recognises any secret that is left.
        text = f"{text[:200].rpartition(' ')[0]} … {text[-200:].partition(' ')[2]}"
    return one_line(text)
