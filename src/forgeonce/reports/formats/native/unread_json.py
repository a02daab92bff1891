"""Well-known JSON that is not read, because the tool can print a format that is."""

from collections.abc import Set

from msgspec import Struct


class _Tool(Struct, frozen=True):
    name: str
    keys: str
    """Those that its document has, or the first entry of its list."""
    flag: str
    """How to run it instead."""


_TOOLS = (
    _Tool("actionlint", "filepath kind message", "without -format"),
    _Tool("Bandit", "generated_at metrics results", "with -f sarif, after installing bandit[sarif]"),
    _Tool("Biome", "summary diagnostics command", "with --reporter=github"),
    _Tool("Brakeman", "scan_info warnings", "with -f sarif"),
    _Tool("cfn-lint", "Filename Level Rule", "with --format sarif"),
    _Tool("Checkov", "check_type results", "with -o sarif, which writes results.sarif"),
    _Tool("GCC", "kind locations message", "with -fdiagnostics-format=text"),
    _Tool("Gitleaks", "RuleID Secret", "with --report-format sarif"),
    _Tool("gosec", "Issues Stats", "with -fmt sarif"),
    _Tool(
        "golangci-lint", "Issues", "with --output.sarif.path stdout (before version 2, --out-format sarif)"
    ),
    _Tool("Grype", "matches source", "with -o sarif"),
    _Tool("Hadolint", "code column file level line", "with -f sarif"),
    _Tool("markdownlint", "fileName ruleNames", "without --json"),
    _Tool("mypy", "file hint code severity", "without --output json"),
    _Tool("Oxlint", "diagnostics number_of_files", "with --format github"),
    _Tool("PHPStan", "totals files errors", "with --error-format=checkstyle"),
    _Tool("PHP_CodeSniffer", "totals files", "with --report=checkstyle"),
    _Tool("PMD", "pmdVersion files", "with --format xml"),
    _Tool("Psalm", "file_path line_from", "with --output-format=checkstyle"),
    _Tool("Pylint", "message-id symbol", "with --output-format=text"),
    _Tool("Pylint", "messages statistics", "with --output-format=text"),
    _Tool("RuboCop", "metadata files summary", "with --format emacs"),
    _Tool("Ruff", "code filename location", "with --output-format sarif"),
    _Tool("Semgrep", "results errors paths", "with --sarif"),
    _Tool("Snyk", "vulnerabilities packageManager", "with --sarif"),
    _Tool("SQLFluff", "filepath violations", "with --format sarif"),
    _Tool("Staticcheck", "code severity location end", "with -f sarif"),
    _Tool("TFLint", "issues errors", "with --format sarif"),
    _Tool("Trivy", "SchemaVersion ArtifactName", "with --format sarif"),
)


def advice(keys: Set[str]) -> str | None:
    """What to tell someone whose JSON has these keys. The text goes on from the report's name."""
    tool = next((tool for tool in _TOOLS if keys >= set(tool.keys.split())), None)
    return f"is {tool.name}'s own JSON, which is not read. Run {tool.name} {tool.flag}." if tool else None
