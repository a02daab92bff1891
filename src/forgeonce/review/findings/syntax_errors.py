"""Tells the errors after which a tool stops looking. Pure.

After a syntax error it may check nothing more in the file, and after a build error nothing in any file.
"""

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
_RUSTC_ERROR = re.compile(r"E0\d{3}")
_GO_ERROR = re.compile(
    r"(?:undefined:|\S+ undefined|syntax error|cannot|could not import|duplicate|impossible type"
    r"|invalid (?!non-alph|double neg|go version|space)\w+|missing (?:return|key|type|init|function)"
    r"|(?:not enough|too many|too few) (?:type )?(?:arguments|return|values)|assignment mismatch|extra init"
    r"|unknown field|no new variables|non-boolean|multiple(?:-value| defaults)|ambiguous selector|mixture of"
    r"|use of untyped|in call to|(?:initialization|instantiation) cycle|embedded field type|field and method"
    r"|func (?:init|main)|methods must|method has no|select case|(?:defer|go) (?:discards|requires))(?!\w)"
    r"|.*\b(?:and not used|used as value|redeclared|already declared|does not (?:implement|satisfy)"
    r"|is not (?:used$|a type|an expression|constant|in (?:std|a loop|GOROOT))|not (?:defined$|in scope)"
    r"|not exported by|must be (?:called$|integer constant)|out of bounds|jumps (?:over|into)|is too large$"
    r"|permits (?:only one|no) iteration)\b"
)
"""Go's compiler prints its errors just as go vet prints its findings, so only their words tell them apart."""


def is_build_error(finding: Finding) -> bool:
    """The linters of Go and Rust analyse no code that does not compile, nor any that imports it."""
    path = finding.path or ""
    if path.endswith(".go"):
        return finding.rule == "typecheck" if finding.rule else bool(_GO_ERROR.match(finding.message))
    return path.endswith(".rs") and bool(_RUSTC_ERROR.fullmatch(finding.rule or ""))


def is_compiler_error(finding: Finding) -> bool:
    return finding.rule is None and finding.severity == "error"


def is_syntax_error(finding: Finding) -> bool:
    if finding.rule is None and finding.severity in (None, "error") and _PARSER_WORDS.match(finding.message):
        return True
    named = _SYNTAX_RULE.fullmatch(finding.rule or "") or _SYNTAX_MESSAGE.match(finding.message)
    return bool(named) and not _TOO_NEW.match(finding.message)
