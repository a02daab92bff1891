"""JUnit XML, from test runners and linters. It has no place for a location, so each tool picks one."""

import re
from collections.abc import Iterator

from forgeonce.model import Finding
from forgeonce.reports.formats.xmlfile import Element, elements
from forgeonce.reports.parsed import Failed, Parsed, Unrecognised, collect, finding_at, position, severity
from forgeonce.reports.text import located_lines

# A dotted name such as `tests.test_cart` is a class, unless it ends as source files do.
_FILE = re.compile(
    r"^/|^[A-Za-z]:[/\\]|[/\\][^/\\ ]*\.[A-Za-z]+$|^Dockerfile"
    r"|\.(?:pyi?|[cm]?[jt]sx?|vue|s?css|go|rs|rb|php|java|kt|cs|cc|cpp|[ch]|sh|tf|ya?ml|json|toml|md)$"
)
_PLACE_SUFFIX = re.compile(r"(?::\d{1,10}){1,2}$")  # `:3:7`
# `line 3, col 7, Error - `
_LINE_FIRST = re.compile(r"(?:On )?line (\d++), col(?:umn)? (\d++)(?:, (?:((?i:error|warning)) - )?| in )")
_PYTEST_FRAME = re.compile(r"^([^\s:][^:\n]*+):(\d++): ", re.M)  # `tests/test_a.py:3: `
# `    at f (/app/a.js:3:7)`
_NODE_FRAME = re.compile(r"^[ \t]++at (?:[^(\n]*+\()?((?:file:/|/|[A-Z]:)[^:\n]*+):(\d++):\d", re.M)
# `in src/a.ts:3:7` or `(a.yaml:3)`
_MENTIONED = re.compile(r"(?:^|\b(?:at|in) |(?<= )\()([\w./-]+\.[A-Za-z]++):(\d++)(:\d)?")
# `E501 src/a.py:3:7` or `a.cs(3,7)`. With no line, a file is all of the name or comes before `::`, because
# a test such as `reads config.yml` is not in that file.
_PLACE_IN_NAME = re.compile(r"(?:^|[\s(\[])((?:[A-Za-z]:)?[\w./\\@+-]++)[:(](\d++)(?:[:,](\d++))?")
_FILE_AS_NAME = re.compile(r"((?:[A-Za-z]:)?[\w./\\@+-]++)(?:$|::|: | - | > )")
# `org.eslint.no-undef` or `eslint(no-undef)`
_RULE_IN_NAME = re.compile(r"org\.(?:biome|eslint|ruff|stylelint)\.(.+)|(eslint[\w-]*+\([\w/-]++\))")
_RULE_IN_BODY = re.compile(r"Test ID: (\w++)|([A-Z]\d{4}):(.*)")  # `Test ID: B101` or `C0114:message`
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,16}\b")
_LISTS_ONLY_FINDINGS = ("bandit", "semgrep results")


def parse(data: bytes) -> list[Parsed]:
    skipped_all = 0 < data.count(b"<testcase") <= data.count(b"<skipped")
    return [Parsed(collect(_findings(data)), doubt="skipped every test" if skipped_all else None)]


def _findings(data: bytes) -> Iterator[Finding]:
    cases = failures = uncollected = 0
    claims_failures = may_be_empty = False
    for element in elements(data, "JUnit XML", ("testsuites", "testsuite")):
        case = element.parent
        if element.tag == "testcase":
            cases += 1
        elif element.tag in ("testsuite", "testsuites"):
            claims_failures |= any(position(element.get(count)) for count in ("failures", "errors"))
            may_be_empty |= element.get("name") in _LISTS_ONLY_FINDINGS
            # ESLint and golangci-lint open and close a bare list. `<testsuites/>` shows no run at all.
            may_be_empty |= not (case or element.attributes) and b"</testsuites>" in data[-200:]
        elif element.tag in ("failure", "error") and case:
            if not case.parent or case.tag != "testcase" or _stopped_the_run(element, case):
                raise Failed(element.text or element.get("message"))
            failures += 1
            uncollected += element.get("message") == "collection failure"
            yield from _listed(element) or [_finding(element, case, case.parent)]
    if claims_failures and not failures:
        raise Failed("it counts failures, and lists none")
    if not cases and not may_be_empty:
        raise Unrecognised("no test was run")
    if cases and cases == uncollected:
        raise Failed("no test could be collected")


def _stopped_the_run(problem: Element, case: Element) -> bool:
    return problem.tag == "error" and case.get("classname") in ("mypy", "pytest")


def _listed(problem: Element) -> list[Finding]:
    """mypy puts its whole output in one failure."""
    if not problem.get("message").endswith("produced messages"):
        return []
    return list(located_lines.findings(problem.text, []))


def _finding(problem: Element, case: Element, suite: Element) -> Finding:
    body, name, owner = problem.text, case.get("name"), case.get("classname")
    path, line = _place(body, case, suite)
    if not path:  # Further lines of the body are a trace, whose files need not be the repository's.
        path, line = _mentioned((problem.get("message") or body.partition("\n")[0])[:2000])
    column: int | str | None = None
    written = None if path and line else _place_in(name[:2000]) or _place_in(body[:2000], whole=True)
    if written and path in (None, written.path):
        path, line, column = written.path, written.line, written.column
        name = re.sub(rf"{re.escape(path or '')}(?::\d+)+", lambda _: path or "", name)  # Lines move.
    message = problem.get("message") or body[:2000]
    level, url = severity(problem.get("type")), problem.get("more_info")
    rule = None
    if stated := _LINE_FIRST.match(body):
        line, column, level = position(stated[1]), stated[2], severity(stated[3]) or level
    if named := _RULE_IN_NAME.fullmatch(name):
        rule = None if named[1] == "unknown" else named[1] or named[2]
    elif named := _RULE_IN_BODY.match(body):
        rule, message = named[1] or named[2], named[3] or message
        level = level or "info"
    elif path and _PLACE_SUFFIX.sub("", owner) == path and " " not in name and (level or owner != path):
        rule, message = name, message.removeprefix(f"{owner}: ")
    else:
        # An object's address differs in every run, and a changed message means a new thread.
        message = f"{name} failed: {_ADDRESS.sub('0x…', message)}".strip(": ")
    return finding_at(path, line, column, level=level or "error", rule=rule, message=message, url=url)


def _place(body: str, case: Element, suite: Element) -> tuple[str | None, int | None]:
    """The path and the line, from the attributes or else from a stack frame in the test's own code."""
    name, owner, line = case.get("name"), case.get("classname"), position(case.get("line"))
    names = (suite.get("name"), _PLACE_SUFFIX.sub("", owner))
    path = case.get("file") or suite.get("file") or next((n for n in names if _FILE.search(n[-300:])), None)
    if not path:
        own = [(file, at) for file, at in _PYTEST_FRAME.findall(body) if _is_module(file, owner or name)]
        own = own or [(file, at) for file, at in _NODE_FRAME.findall(body) if "node_modules" not in file]
        return next(((file, position(at)) for file, at in own), (None, None))
    if case.get("line").isdecimal() and _is_module(path, owner):
        return path, position((line or 0) + 1)  # pytest counts from 0.
    if not line:
        rest = f"{owner}\n{body}".partition(f"{path}:")[2]
        line = position(number[0]) if (number := re.match(r"\d+", rest)) else None
    return path, line


def _mentioned(message: str) -> tuple[str | None, int | None]:
    """A place in a sentence. With no column it needs a source file's name, or `example.com:80` would do."""
    places = (match for match in _MENTIONED.finditer(message) if match[3] or _is_file(match[1]))
    return next(((match[1], position(match[2])) for match in places), (None, None))


def _place_in(text: str, whole: bool = False) -> Finding | None:
    """The place that a case's name holds, or that is the `whole` of a failure's text."""
    for match in _PLACE_IN_NAME.finditer(text):
        if _is_file(match[1]) and (not whole or match[0] == text):
            return finding_at(match[1], match[2], match[3], message="")
    alone = None if whole else _FILE_AS_NAME.match(text)
    return finding_at(alone[1], message="") if alone and _is_file(alone[1]) else None


def _is_file(name: str) -> bool:
    """Unlike a suite, a case may be named after a route such as `/users`."""
    return bool(_FILE.search(name.lstrip("/")))


def _is_module(path: str, dotted: str) -> bool:
    module = re.sub(r"[/\\]", ".", path.removesuffix(".py"))
    return path.endswith(".py") and dotted != path and f"{dotted}.".startswith(f"{module}.")
