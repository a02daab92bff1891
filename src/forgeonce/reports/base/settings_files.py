"""The files that linters read their settings from. Pure."""

import re

_SETTINGS = re.compile(
    r"pyproject\.toml|setup\.cfg|tox\.ini|\.flake8|\.bandit|\.editorconfig|\.clang-(?:tidy|format)"
    r"|\.?(?:ruff|mypy|isort|golangci|rubocop|rubocop_todo|clippy|rustfmt|biome|hadolint|swiftlint|semgrep"
    r"|pyrightconfig|staticcheck|phpstan|phpcs|tflint)\.(?:toml|ini|cfg|conf|ya?ml|jsonc?|neon|xml|hcl)"
    r"|\.?(?:\w+lint|prettier|shellcheck|codespell)(?:rc|ignore|\.config)(?:\.\w+)?"
    r"|\.(?:yamllint|markdownlint(?:-cli2)?|sqlfluff)(?:\.\w+)?|\.pre-commit-config\.ya?ml"
)


def is_lint_settings(path: str) -> bool:
    return bool(_SETTINGS.fullmatch(path.rpartition("/")[2]))
