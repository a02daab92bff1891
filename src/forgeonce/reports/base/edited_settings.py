"""Lints the base under the change's own lint settings, so that turning a rule on makes no old code new."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from forgeonce.git import Checkout
from forgeonce.model import Linter
from forgeonce.reports.base.repository import BaseRepository
from forgeonce.reports.base.settings_files import is_lint_settings

_NAMED = re.compile(r"""\s(?:-c|--config(?:-file)?|--rcfile)[ =]["']?([\w./-]+)""")  # `--config ci/lint.toml`


def edited_settings(
    checkout: Checkout, base: BaseRepository, linters: Iterable[Linter]
) -> dict[str, bytes | None]:
    """The settings files that differ from the base's, with their content, or null where they are gone."""
    here = Path.cwd().relative_to(checkout.root).as_posix()
    words = (word for linter in linters for word in _NAMED.findall(linter.command))
    named = {posixpath.normpath(posixpath.join(here, word)) for word in words}
    known = {*base.entries, *checkout.tracked(), *checkout.untracked()}
    paths = sorted(p for p in known if p in named or is_lint_settings(p))
    committed, found = base.files(paths), {}
    for path in paths:
        file = checkout.root / path
        content = file.read_bytes() if file.is_file() else None
        # A folder that was moved or deleted keeps the settings that it had.
        if content != committed.get(path) and file.parent.is_dir() and not file.is_symlink():
            found[path] = content
    return found
