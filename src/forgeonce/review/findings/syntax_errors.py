"""Tells a syntax error, after which a tool may check nothing more in the file. Pure."""

import re

from forgeonce.model import Finding

_SYNTAX_RULE = re.compile(
    r"invalid-syntax|E999|E0001|SC107[23]|Lint/Syntax|typecheck|TS1[01]\d\d|DL1000|CS10[0-3]\d|CS151[34]"
    r"|(?i:syntax|parse|parser|.*(?:syntax|parse|parsing)[-_]?error)"
)
"""Of Ruff, Flake8, Pylint, ShellCheck, RuboCop, golangci-lint, tsc, Hadolint and C#; then names that tell."""
_SYNTAX_MESSAGE = re.compile(
    r"(?:\w+:? )?(?:pars(?:e|ing) ?(?:error|failed)|(?:syntax|indentation) ?error|invalid syntax"
    r"|(?:cannot|could not|couldn't|failed to|unable to) parse)",
    re.I,
)
_PARSER_WORDS = re.compile(
    r"expected [`'\"‘]|expected (?:an? )?(?:expression|identifier|declaration|statement|one of)|\S+ expected$"
    r"|unexpected (?:token|end|eof|newline|indent)|unterminated|unclosed|mismatched closing|illegal start"
    r"|reached end of file|.* was not closed|.* unclosed delimiter",
    re.I,
)
"""How compilers put it. Linters use these words for matters of style, but then name a rule."""
_TOO_NEW = re.compile(r"Cannot use .* Python 3\.")  # Ruff calls this invalid syntax, and carries on.


def is_compiler_error(finding: Finding) -> bool:
    return finding.rule is None and finding.severity == "error"


def is_syntax_error(finding: Finding) -> bool:
    if finding.rule is None and finding.severity in (None, "error") and _PARSER_WORDS.match(finding.message):
        return True
    named = _SYNTAX_RULE.fullmatch(finding.rule or "") or _SYNTAX_MESSAGE.match(finding.message)
    return bool(named) and not _TOO_NEW.match(finding.message)
