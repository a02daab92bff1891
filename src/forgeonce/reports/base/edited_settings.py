"""Lints the base under the change's own lint settings, so that turning a rule on makes no old code new."""

from collections.abc import Iterable

from forgeonce.git import Checkout
from forgeonce.model import Linter, is_within
from forgeonce.reports.base.repository import BaseRepository
from forgeonce.reports.base.settings_files import is_lint_settings, named_settings


def edited_settings(
    checkout: Checkout, base: BaseRepository, linters: Iterable[Linter]
) -> dict[str, bytes | None]:
    """The settings files that differ from the base's, with their content, or null where they are gone."""
    named = {path for linter in linters for path in named_settings(linter.command, checkout.root)}
    known = {*base.entries, *checkout.tracked(), *checkout.untracked()}
    paths = sorted(p for p in known if is_lint_settings(p) or any(is_within(p, place) for place in named))
    committed, found = base.files(paths), {}
    for path in paths:
        file = checkout.root / path
        content = file.read_bytes() if file.is_file() else None
        # A folder that was moved or deleted keeps the settings that it had.
        if content != committed.get(path) and file.parent.is_dir() and not file.is_symlink():
            found[path] = content
    return found
