"""Text as compilers and linters print it: a finding a line, or under a heading, or above a code frame."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

from msgspec.structs import replace

from forgeonce.model import Finding
from forgeonce.reports.parsed import Failed, Parsed, Refused, collect, finding_at, severity
from forgeonce.reports.text import formatters, frames, messages, terminal, unread
from forgeonce.reports.text.frames import CARET, NEARBY, PATH
from forgeonce.reports.text.presets import Preset

# What build tools and logs put before a line: `[ERROR] `, `[javac] `, `3>`, a time of day, `web-1  | `,
# or a symbol, as in Biome's concise form.
_PREFIX = re.compile(
    r"""(?:[ \t]*+(?:
      \[(?P<tag>(?i:error|fatal|warn|warning|info|critical|high|medium|low))\]\ ++
    | (?P<word>ERROR|WARN|WARNING|INFO)\ ++(?=(?:[A-Za-z]:)?[^:]++:\d[\d:-]*+(?<=:)\ )  # Pyrefly
    | (?P<letter>[ew]):\  | hadolint: | vet:[ ]
    | (?P<mark>[x!iℹ*-]|[^\x00-\x7f\w\s\u2500-\u257f])\ufe0f?\ ++(?=[^:]++:(?:\d|\\)|\S+\.\w++:\ )
    | \#\d++\ \d++\.\d++\ ++  # Docker's builds
    | \d++%\ ++ | Exit\ code:\ \d++\ -[ ] | \w++\ (?=\[(?:ERROR|WARNING)\]\ )
    | \[(?![^\]\s]+\.\w++:\d++:\d++\])[^\]\n]{1,80}+\]\ ++ | (?:\d++:)?\d++>
    | (?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*+Z?\ ++
    | (?P<label>[A-Za-z][\w/+-]{0,30}+(?::|\ ++\|))\ ++(?=(?:[A-Za-z]:\\)?[^\s:]++:\d)
    )){0,6}(?P<indent>[ \t]*+)""",
    re.X,
)
_RANGE_END = r"(?::\d++:\d++|-[\d:.]*\d)?+"  # `:4:9` or `-4.9`
# `a.c:3:7: `, `a.cs(3,7): `, `a.js: line 3, col 7, ` and `A.java:[3,7] `. `gap` is what ends the place.
_LOCATED = [
    re.compile(place + r"(?P<text>\S.*)")
    for place in (
        PATH + r":(?P<line>\d++)(?:[:.](?P<column>\d++))?+" + _RANGE_END + r"(?P<gap>::?[ \t]*+| - | ++)",
        r"(?P<path>(?:[A-Za-z]:)?[^:]{1,1024}?)"
        r" ?\((?P<line>\d++)(?:-\d++)?(?:, ?(?P<column>\d++)[\d,-]*+)?(?P<gap>\)) ?: ++",
        PATH + r": line (?P<line>\d++), col (?P<column>\d++)(?P<gap>,) ",
        PATH + r":\[(?P<line>\d++)(?:,(?P<column>\d++))?(?P<gap>\]) ",
        PATH + r": \((?P<line>\d++), (?P<column>\d++)(?P<gap>\):?) ",  # Kotlin
        # cpplint and Sphinx, where they know no line of the file
        PATH + r":(?:None|docstring of [\w.]++:\d++)(?P<line>)(?P<column>)(?P<gap>:[ \t]++)",
        r"(?P<path>[^:]{1,1024}\.py):[A-Za-z_][\w.]*+:(?P<line>\d++)(?P<column>)(?P<gap>: )",  # Pylint
        r"\[" + PATH + r":(?P<line>\d++):(?P<column>\d++)(?P<gap>\]) ",  # protolint
        r"(?:(?:ERROR|WARNING): )?(?P<path>(?:[A-Za-z]:)?[^:]{1,1024}?)"  # TSLint
        r"\[(?P<line>\d++), (?P<column>\d++)(?P<gap>\]): ",
        # Free Pascal and Delphi. MSBuild puts the name of its own script before Delphi's line.
        r"(?:.{1,1024}?\.Targets : \w++ : )?(?P<path>(?:[A-Za-z]:)?[^:]{1,1024}?)"
        r"\((?P<line>\d++)(?:,(?P<column>\d++))?(?P<gap>\) )(?=(?i:fatal|error|warning|note|hint): )",
    )
]
# `PHP Parse error:  syntax error in a.php on line 3`
_PHP = re.compile(
    r"(?:PHP )?((?:Parse|Fatal) error|Warning|Notice|Deprecated): ++(.+) in (\S.*) on line (\d++)$"
)
# `a.py: warning: …`. An error on a whole file tends to mean that it was not checked, so is left unread.
_FILE_WARNING = re.compile(
    r"(\[warn\] )?((?:[A-Za-z]:\\[^:]+|[\w./\\-]+)\.[A-Za-z]\w*+)"
    r" ?(?::::?|::? )(?(1)|(?:\w++ (?=warning [A-Z]++\d))?(?=(?i:warning)\b))(.+)"
)
# `pyproject.toml: DEP002 …`
_FILE_RULE = re.compile(r"([\w./\\-]+\.[A-Za-z]\w*+): (?!UTF|SHA|ISO|RFC)([A-Z]{1,5}\d{3,5}) (.+)")
# `CSC : warning SA0001: …`, from a step of a build, with no file
_TOOL_WARNING = re.compile(
    r"(?:[A-Z]\w*+ |cl |cc1(?:plus)?|javadoc|<(?!stdin)\w++>[:(]-?\d++\)?)"
    r": (?:Command line )?((?i:warning)\b.+)"
)
_CLANG_TIDY_ERROR = re.compile(r"error: (.+) \[(clang-diagnostic-error)\]$")  # in a compiler's option
_LINKER_ERROR = re.compile(r"\S++ undefined reference to .|\S*\bld: cannot find -l")
_LLD = re.compile(r"(?:\S*/)?ld(?:64)?\.lld(?:-\d++)?: (error|warning): (.+)")
_MICROSOFT_LINKER = re.compile(r"(\S.*?\.(?:obj\)?|lib|exp)) : error (LNK\d++): (.+)")
_LONE_NOTE = re.compile(
    r"^([^\s:][^:\n]*+):(\d++)(?::(\d++))?[\d:]*: note: (?!.* (?:defined|imported) here)(.+)", re.M
)
_BIOME_CATEGORY = re.compile(r"((?:lint|assist|suppressions)/[\w/]++|parse|format): (.+)")
_BIOME_FILE = re.compile(r"([×!i]) ([^:]++): (.+)")  # `! a.js: format: …`
_AZURE = re.compile(r"##vso\[task\.logissue ([^\]]*+)\](.*)")
_AZURE_PROPERTY = re.compile(r"\b(\w++)=([^;]*+)")  # `linenumber=3`
_unescape_azure = messages.unescaper(r"%(?:AZP)?(25|0A|0D|3B|5D)")
# pre-commit's `mypy....Failed`, and what follows up to the next hook
_FAILED_HOOK = re.compile(
    r"\.Failed\n(- hook id: .*+(?:\n(?!.*\.(?:Failed|Passed)$|.*[.)]Skipped$).*+)*+)", re.M
)
_MODULE = re.compile(r"\*{13} Module ([\w.]++)")
_UNDER_MODULE = re.compile(r"([CRWEF])(\d{4})?: *+(\d++)(?:, *+(\d++))?: ?(.+)")  # `W:  3, 7: message`
# `  3:7  error  message  no-undef`
_UNDER_HEADING = re.compile(
    r" ++(\d++):(\d++)(?:-[\d:]++)? ++"
    r"(?:((?i:error|warning|info)(?=  )|error|warning|info|ERROR|WARNING|[✖×⚠‼ℹ]) ++)?(\S.*)",
)
_RULE_NAME = re.compile(r"\(?([\w@][\w@/.-]*+(?:\([\w@/-]++\))?)\)?")  # `no-undef` or `(truthy)`
_NOT_IN_A_PATH = re.compile(
    r"""
      [|"`<>*?;] | \ = | =[\ '] | (?:^|\ )-.*=  # code
    | ^\W*+\d[\d/T -]*+$  # a time of day
    | ^(?:[^/\\]*\ )?(?:at|in|from|file|pars(?:e|ing)|(?:read|load|open)(?:ing)?)\ \S++$  # prose
    """,
    re.X,
)
_MAX_WRAPS = 12
_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")
_DOCUMENT = re.compile(r'"(?:runs|diagnostics|check_name|message)"\s*+:|<(?:checkstyle|testsuite)')
# `Found 3 errors in 1 file` or `✖ 3 problems`
_TOTAL = re.compile(
    r"\n(?:Found (\d{1,9}) (?:error|warning)s?(?:\.| in | and (\d{1,9}))|(?:[✖×⚠] )?(\d{1,9}) problems?\b)"
)


def parse(data: bytes, preset: Preset | None = None) -> list[Parsed]:
    text = rest = terminal.plain(data)
    left: list[str] = []
    own: Iterable[Finding] = ()
    skips: set[str] = set()
    if preset and preset.form:
        form = re.compile(f"^(?:{preset.form})$", re.M)
        own, rest = map(_in_own_form, form.finditer(text)), form.sub("", text)
        skips = set(filter(form.match, terminal.SKIPPED_FILE.findall(text)))
    found = collect(chain(own, findings(rest, left), formatters.findings(rest)))
    if preset and preset.lone_notes:
        found = collect(chain(found, _lone_notes(text, found)))
    stated = sum(int(count) for counts in _TOTAL.findall(text) for count in counts if count)
    refusal: Refused | None = terminal.crash(text, skips) or _dead_hook(text)
    if not refusal and 0 < len(found) < stated:
        counts = f"counts {stated} findings, of which {len(found)} could be read"
        refusal = Refused(f"{counts}. Is part of it missing?")
    if not refusal and not found and _DOCUMENT.search(text):
        refusal = Refused(
            "holds a JSON or XML report after other text. Have the tool print the report alone."
        )
    return terminal.completed(found, text, left, refusal, skips)


def _lone_notes(text: str, found: Iterable[Finding]) -> Iterator[Finding]:
    """mypy puts a note that explains a finding on that finding's line."""
    taken = {(finding.path, finding.line) for finding in found}
    for path, line, column, message in _LONE_NOTE.findall(text):
        note = finding_at(path, line, column, level="note", message=message)
        if (note.path, note.line) not in taken and _is_path(path):
            yield note


def _in_own_form(match: re.Match[str]) -> Finding:
    get = match.groupdict().get
    place = get("path"), get("line"), get("column")
    return finding_at(*place, level=get("level"), rule=get("rule"), message=match["message"])


def _dead_hook(text: str) -> Failed | None:
    """One of pre-commit's hooks that failed with no finding of its own."""
    for said in _FAILED_HOOK.findall(text):
        if "\n- exit code: " in said and not any(chain(findings(said, []), formatters.findings(said))):
            return Failed(said)
    return None


def findings(text: str, left: list[str]) -> Iterator[Finding]:
    """Those that have a place in a file. `left` gains the lines, with those that were read made blank."""
    lines = [*text.replace("\xa0", " ").split("\n"), ""]
    heading = module = None
    for at in range(len(lines) - 1):
        line = lines[at]
        left.append(line)
        if ":" not in line and not line.endswith("━") and not line.startswith("##"):
            if line and not line[0].isspace():
                heading = line.rstrip()
                module = _MODULE.match(line) or module
            continue
        finding = None
        if line[0] == " " and heading and (match := _UNDER_HEADING.match(line)):
            finding = _under_heading(heading, match)
        elif module and (match := _UNDER_MODULE.match(line)):
            finding = _under_module(module[1], match)
        elif (framed := frames.read(lines, at)) is not None:
            left[-1] = "" if framed else line
            yield from framed
            continue
        elif not CARET.match(lines[at + 1]):  # What a caret points at is source code.
            finding = _azure(line) or _on_one_line(lines, at) or _php(line) or _on_a_file(line)
        if finding:
            left[-1] = ""
            yield finding
        elif not line[0].isspace():
            heading = line.rstrip().removesuffix(":")


@lru_cache(maxsize=4096)
def _is_path(text: str) -> bool:
    if _NOT_IN_A_PATH.search(text) or text != text.strip() or not any(map(str.isalpha, text)):
        return False
    return " " not in text or bool(_EXTENSION.search(text)) or any(s in text.partition(" ")[0] for s in "/\\")


def _on_one_line(lines: list[str], at: int) -> Finding | None:
    prefix = _PREFIX.match(lines[at])
    assert prefix
    for form in _LOCATED:
        if (match := form.match(lines[at], prefix.end())) and _is_path(match["path"]):
            break
    else:
        return None
    path, line, column, gap, text = match.groups()
    indent = prefix["indent"]
    if unread.ASIDE.match(text):
        return None
    if gap in (" - ", ")"):  # TypeScript and Pyright explain on deeper lines.
        text = "\n".join([text, *_deeper(lines, at, len(indent))])
    parts = messages.split(text.rstrip())
    if parts.level and not parts.rule and path.endswith((".py", ".pyi")):
        parts = messages.split(_unwrapped(lines, at, text.rstrip()))
    if not parts.message:  # Android's tools give the message a line of its own.
        parts = replace(parts, message="\n".join(map(str.strip, _deeper(lines, at, len(indent)))))
    if prefix["mark"] and (category := _BIOME_CATEGORY.match(text)):
        parts = messages.Parts(None, category[1], category[2].rstrip())
    level = parts.level or severity(prefix["tag"] or prefix["word"] or prefix["letter"] or prefix["mark"])
    if not (parts.level or parts.rule):
        if prefix["word"] or (prefix["label"] and not level):
            return None  # `Error: config.yml:3:1: bad indent` may be the tool's own trouble.
        if not (column or "/" in path or path[0].isupper() or _EXTENSION.search(path)):
            return None  # `[ERROR] localhost:8080: is down`
    if not (level or parts.rule):
        if not column and (indent or gap[0] != ":"):
            return None  # With so little to go on, `f(1): x` must not pass for a finding.
        if indent and gap == " - ":
            return None  # TypeScript points to a related place.
    if not parts.rule and text.startswith("note: "):
        return None  # A note with no rule of its own adds to another finding.
    file = None if (path, line) == ("nofile", "0") else path  # Cppcheck, on the run as a whole
    return finding_at(file, line, column, level=level, rule=parts.rule, message=parts.message)


def _php(line: str) -> Finding | None:
    prefix = _PREFIX.match(line) if " on line " in line else None
    if not prefix or not (match := _PHP.match(line[:4096], prefix.end() if line[0] == "[" else 0)):
        return None
    kind, message, path, number = match.groups()
    return finding_at(path, number, level="error" if "error" in kind else "warning", message=message)


def _on_a_file(line: str) -> Finding | None:
    """A finding on a whole file, or on none."""
    if (match := _BIOME_FILE.match(line)) and (category := _BIOME_CATEGORY.match(match[3])):
        return finding_at(match[2], level=match[1], rule=category[1], message=category[2])
    prefix = _PREFIX.match(line)
    assert prefix
    line, bare = line[:4096], line[prefix.end() :][:4096]
    if linked := _linker(bare):
        return linked
    if match := _FILE_WARNING.match(line) or _FILE_WARNING.match(bare):
        _, path, text = match.groups()
    elif match := _TOOL_WARNING.match(bare):
        path, text = None, match[1]
    elif match := _CLANG_TIDY_ERROR.match(line):
        return finding_at(None, level="error", rule=match[2], message=match[1])
    elif match := _FILE_RULE.match(bare):
        return finding_at(match[1], rule=match[2], message=match[3])
    else:
        return None
    parts = messages.split(text.rstrip())
    return finding_at(path, level="warning", rule=parts.rule, message=parts.message)


def _linker(line: str) -> Finding | None:
    """A linker names object files, which are not in the repository."""
    if _LINKER_ERROR.match(line):
        return finding_at(None, level="error", message=line.rstrip())
    if match := _LLD.match(line):
        return finding_at(None, level=match[1], message=match[2])
    if match := _MICROSOFT_LINKER.match(line):
        return finding_at(None, level="error", rule=match[2], message=f"{match[1]}: {match[3]}")
    return None


def _azure(line: str) -> Finding | None:
    """Azure Pipelines' logging command."""
    if not (match := _AZURE.match(line)):
        return None
    properties, message = match.groups()
    get = {key.lower(): _unescape_azure(value) for key, value in _AZURE_PROPERTY.findall(properties)}.get
    place = get("sourcepath"), get("linenumber"), get("columnnumber")
    return finding_at(*place, level=get("type"), rule=get("code"), message=_unescape_azure(message))


def _under_module(module: str, match: re.Match[str]) -> Finding:
    """Pylint 1 names a module, and no file."""
    letter, number, line, column, text = match.groups()
    level, parts = severity(letter) or "info", messages.split(text.rstrip())
    path = module.replace(".", "/")
    path += "/__init__.py" if os.path.isdir(path) else ".py"  # noqa: PTH112
    rule = letter + number if number else parts.rule
    return finding_at(path, line, column, level=level, rule=rule, message=parts.message)


def _unwrapped(lines: list[str], at: int, text: str) -> str:
    """`mypy --pretty` wraps a message to the terminal's width. Its rule comes last, above the source line."""
    for below in range(at + 1, min(at + _MAX_WRAPS, len(lines) - 1)):
        line = lines[below]
        if not line or line.startswith("  ") or _LOCATED[0].match(line):
            break
        if line.endswith("]") and lines[below + 1].startswith("    "):
            return " ".join([text, *map(str.strip, lines[at + 1 : below + 1])])
    return text


def _deeper(lines: list[str], at: int, indent: int) -> Iterator[str]:
    for below in range(at + 1, min(at + NEARBY, len(lines))):
        line = lines[below]
        if not line[: indent + 1].isspace() or not line.strip():
            return
        yield line[indent:]


def _under_heading(heading: str, match: re.Match[str]) -> Finding | None:
    """ESLint's stylish form, which Stylelint, yamllint and Ruff's grouped form share."""
    if len(heading) > 1024 or not _is_path(heading):
        return None
    line, column, word, text = match.groups()
    message, _, last = text.rstrip().rpartition("  ")
    if word and message and (name := _RULE_NAME.fullmatch(last)):
        return finding_at(heading, line, column, level=word, rule=name[1], message=message.rstrip())
    parts = messages.split(text.rstrip())
    level = severity(word) or parts.level
    return finding_at(heading, line, column, level=level, rule=parts.rule, message=parts.message)
