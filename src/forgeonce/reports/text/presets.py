"""The tools that `--format` knows by name, as reviewdog does. Most need only the general text reader.

A name adds what would be unsafe to guess from any text: a form too loose to tell from prose, or a severity
that the tool does not print.
"""

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.model import Finding, Severity


class Preset(Struct, frozen=True):
    form: str | None = None
    """A pattern for whole lines, with groups from path, line, column, level, rule and message."""
    levels: dict[str, Severity] = {}
    """For a finding that states no severity: how its rule, or else its message, starts."""
    lone_notes: bool = False
    """A `note:` is a finding if it adds to no other."""

    def graded(self, finding: Finding) -> Finding:
        name = finding.rule or finding.message
        implied = next((level for start, level in self.levels.items() if name.startswith(start)), None)
        return replace(finding, severity=implied) if implied and not finding.severity else finding


_GENERAL = """
    ansible-lint bandit buf cargo-check clippy dotnet erb-lint eslint eslint-compact go-consistent
    golint gosec govet haml-lint hlint luacheck misspell msbuild pep8 phpstan protolint psalm pylint reek
    remark-lint sbt scalac slim-lint sorbet standardjs standardrb staticcheck stylelint tsc tslint typos
    yamllint
"""
_PLACE = r"(?P<path>[^\s:][^:\n]*+):(?P<line>\d++)"

PRESETS = dict.fromkeys(_GENERAL.split(), Preset()) | {
    # `error: cannot format a.py: Cannot parse: 3:1: x`, or `error: cannot parse: a.py:3:1`
    "black": Preset(
        r"(?P<level>error): (?=(?P<message>cannot (?:format|parse).*))cannot \w++:? "
        r"(?P<path>(?:[A-Za-z]:)?[^:\n]++)"
        r"(?:: Cannot parse[^:\n]*+)?(?:: ?(?P<line>\d++):(?P<column>\d++))?.*"
    ),
    # `-f tabs`: the file, line, kind, category, message and confidence. A log may turn the tabs into spaces.
    "brakeman": Preset(
        r"(?P<path>[^\t\n]++(?=\t)|\S++)(?:\t| ++)(?P<line>\d++|(?=\t))(?:\t| ++)"
        r"(?:(?P<rule>[^\t\n]++)\t[^\t\n]*+\t)?(?P<message>.+?)(?:\t(?:High|Medium|Weak))?"
    ),
    # `.env:3 LowercaseKey: message`
    "dotenv-linter": Preset(_PLACE + r" (?:(?P<rule>[A-Z]\w++): )?(?P<message>.+)"),
    "fasterer": Preset(_PLACE + r" (?P<message>.+)"),
    "flake8": Preset(levels={"E": "error", "W": "warning"}),
    "golangci-lint": Preset(levels={"": "error"}),
    "isort": Preset(levels={"": "error"}),
    "mypy": Preset(lone_notes=True),
    # `a.pp - WARNING: message on line 3 (check: rule)`
    "puppet-lint": Preset(
        r"(?P<path>\S.{0,1024}?) - (?P<level>ERROR|WARNING): (?P<message>.{1,4096}) on line (?P<line>\d++)"
        r"(?: \(check: (?P<rule>\w++)\))?"
    ),
    # ``a.py:3 in public function `f`:``, and below it `D103: message`
    "pydocstyle": Preset(_PLACE + r" (?:at|in) .*\n[ \t]++(?P<rule>D\d++): (?P<message>.+)"),
    "rubocop": Preset(levels={"C:": "info", "R:": "info", "W:": "warning", "E:": "error", "F:": "error"}),
    # `[error] A.scala: message`, on a whole file
    "sbt-scalastyle": Preset(r"\[(?P<level>error|warn)\] (?P<path>[^:\n]+\.scala): (?P<message>.+)"),
    "scalastyle": Preset(
        r"(?P<level>error|warning|info) file=(?P<path>.{1,1024}?) message=(?P<message>.+?)"
        r"(?: line=(?P<line>\d++))?(?: column=(?P<column>\d++))?"
    ),
}
