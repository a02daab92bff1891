"""All that decides what a linter reports, apart from the code.

If a finding goes while this stays the same, the code has fixed it. So a file too many costs little here: a
thread then says that its finding is no longer reported, where it could have said that it is fixed.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from forgeonce.digest import digest
from forgeonce.git import Checkout, text_rows_in
from forgeonce.model import Linter, is_within
from forgeonce.reports.base.settings_files import is_lint_settings, named_settings
from forgeonce.secrets import SECRET_NAME, Mask

_TOOLING = re.compile(
    r"\..*|.*\.(?:toml|ini|cfg|conf|mk|lock|gradle|gradle\.kts)|(?:GNU)?[Mm]akefile|[Jj]ustfile"
    r"|Taskfile\.ya?ml|noxfile\.py|package(?:-lock)?\.json|[jt]sconfig.*\.json|go\.mod|pom\.xml"
    r"|pnpm-lock\.yaml|.*requirements.*\.txt"
)
"""Files that may run a linter, choose its version or its files, or hold settings that others include."""
_IN_FOLDERS = re.compile(r"\..*\.ya?ml|requirements/.*")
"""More of them, by their whole paths. CI systems keep their jobs in hidden folders."""
_WORD = re.compile(r"[\w.-]+")
_VARIABLE = re.compile(r"\$\{?(\w+)")
_HOLDS_OPTIONS = ("FLAGS", "_OPTS", "_OPTIONS")
"""How the names of variables end that tools read by themselves, such as `GOFLAGS`."""


class LintSetups:
    """Digests the set-up of the linters that ran in one checkout. The digests are published."""

    def __init__(self, checkout: Checkout, env: Mapping[str, str], mask: Mask) -> None:
        self._root, self._mask = checkout.root, mask
        # A short secret is not masked, and could be found by trying each value against the digest.
        self._env = {name: value for name, value in env.items() if not SECRET_NAME.search(name)}
        rows = (row.partition("\t") for row in text_rows_in(checkout.run("ls-files", "-z", "--stage")))
        self._hashes = {path: details for details, _, path in rows}
        self._tooling = set(filter(_is_tooling, self._hashes))

    def digest(self, linters: Sequence[Linter]) -> str:
        """Of one source's commands, their variables, the files that they name, and all tooling."""
        commands = "\n".join(linter.command for linter in linters)
        text = "\n".join([commands, *self._variables(commands, linters[0].source)])
        words, named = set(_WORD.findall(text)), named_settings(commands, self._root)
        committed = [
            (path, details)
            for path, details in self._hashes.items()
            if path in self._tooling
            or path.rpartition("/")[2] in words
            or any(is_within(path, place) for place in named)
        ]
        fetched = [self._mask(_text_of(self._root / path)) for path in sorted(named - self._hashes.keys())]
        # One job's checkout may be in another folder than the next one's.
        return digest("setup", [self._mask(text.replace(str(self._root), "")), committed, fetched])[-16:]

    def _variables(self, commands: str, source: str) -> list[str]:
        """Those that the commands name, and those that the linter may read by itself."""
        named, prefix = set(_VARIABLE.findall(commands)), re.sub(r"\W", "_", f"{source.upper()}_")
        return [
            f"{name}={value}"
            for name, value in sorted(self._env.items())
            if name in named or name.startswith(prefix) or name.endswith(_HOLDS_OPTIONS)
        ]


def _is_tooling(path: str) -> bool:
    file = path.rpartition("/")[2]
    return bool(_TOOLING.fullmatch(file) or _IN_FOLDERS.fullmatch(path)) or is_lint_settings(file)


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text(errors="replace")
    return ""
