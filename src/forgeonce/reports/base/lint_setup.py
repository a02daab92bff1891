"""All that decides what a linter reports, apart from the code.

If a finding goes while this stays the same, the code has fixed it. So a file too many costs little here: a
thread then says that its finding is no longer reported, where it could have said that it is fixed.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from forgeonce.digest import digest
from forgeonce.model import Linter
from forgeonce.reports.base.settings_files import is_lint_settings
from forgeonce.secrets import Mask

_TOOLING = re.compile(
    r"(?:GNU)?[Mm]akefile|.*\.mk|[Jj]ustfile|Taskfile\.ya?ml|noxfile\.py|\.(?:git)?ignore"
    r"|package(?:-lock)?\.json|[jt]sconfig.*\.json|go\.mod|Cargo\.toml|pom\.xml|.*\.gradle(?:\.kts)?"
    r"|.*\.lock|pnpm-lock\.yaml|.*requirements.*\.txt"
)
"""Files that may run a linter, or choose its version or its files."""
_IN_FOLDERS = re.compile(r"\..*\.ya?ml|requirements/.*")
"""More of them, by their whole paths. CI systems keep their jobs in hidden files and folders."""
_WORD = re.compile(r"[\w.-]+")
_VARIABLE = re.compile(r"\$\{?(\w+)")


def setup_digest(linters: Sequence[Linter], index: Iterable[str], env: Mapping[str, str], mask: Mask) -> str:
    """Of the commands, their variables, the files that they name, and all lint settings and tooling.

    `index` has the rows of `git ls-files --stage`, each with a file's hash and its path.
    """
    commands = "\n".join(linter.command for linter in linters)
    commands += "".join(f"\n{env.get(variable, '')}" for variable in _VARIABLE.findall(commands))
    words = set(_WORD.findall(commands))

    def matters(path: str) -> bool:
        file = path.rpartition("/")[2]
        is_tooling = _TOOLING.fullmatch(file) or _IN_FOLDERS.fullmatch(path)
        return file in words or is_lint_settings(file) or bool(is_tooling)

    rows = [row for row in index if matters(row.partition("\t")[2])]
    return digest("setup", [mask(commands), rows])[-16:]
