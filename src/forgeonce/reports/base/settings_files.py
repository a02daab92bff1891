"""The files that linters read their settings from."""

import os
import re
from pathlib import Path

_SETTINGS = re.compile(
    r"pyproject\.toml|setup\.cfg|tox\.ini|\.flake8|\.bandit|\.editorconfig|\.clang-(?:tidy|format)"
    r"|\.?(?:ruff|mypy|isort|golangci|rubocop|rubocop_todo|clippy|rustfmt|biome|hadolint|swiftlint|semgrep"
    r"|pyrightconfig|staticcheck|phpstan|phpcs|tflint)\.(?:toml|ini|cfg|conf|ya?ml|jsonc?|neon|xml|hcl)"
    r"|\.?(?:\w+lint|prettier|shellcheck|codespell)(?:rc|ignore|\.config)(?:\.\w+)?"
    r"|\.(?:yamllint|markdownlint(?:-cli2)?|sqlfluff)(?:\.\w+)?|\.pre-commit-config\.ya?ml"
)
_NAMED = re.compile(r"""\s(-c|--config(?:-file)?|--rcfile)[ =]["']?([\w./-]+)""")  # `--config ci/lint.toml`


def is_lint_settings(path: str) -> bool:
    return bool(_SETTINGS.fullmatch(path.rpartition("/")[2]))


def named_settings(command: str, root: Path) -> set[str]:
    """The files and folders that a command gives as its settings, from `root`. They may lie outside it."""
    # In `isort -c src`, the option means "check" and the folder holds code.
    words = (word for option, word in _NAMED.findall(command) if not (option == "-c" and Path(word).is_dir()))
    return {Path(os.path.relpath(word, root)).as_posix() for word in words}
