"""The text of the reported files on each side, as the linters saw it. That is what line numbers refer to."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from forgeonce.reports.base.borrowing import is_in_packages
from forgeonce.reports.base.repository import BaseRepository

Texts = dict[str, str]


def rewritten(base: BaseRepository, tree: Path, paths: Iterable[str]) -> Texts:
    """The files whose linted text is not the committed one: fixed, linked, borrowed or in a submodule."""
    paths = [path for path in paths if _is_inside(path) and not is_in_packages(tree, path)]
    committed = base.files(paths)
    found = ((path, _read(tree, path)) for path in paths)
    return {path: text for path, text in found if text is not None and text != _text(committed.get(path))}


def differing(
    base: BaseRepository,
    root: Path,
    on_base: Collection[str],
    on_head: Iterable[str],
    seen: Mapping[str, str],
) -> tuple[Texts, Texts]:
    """Both sides' texts of the reported files that differ, the base's first. `seen` is from `rewritten`."""
    paths = list(filter(_is_inside, {*on_base, *on_head}))
    committed, before, after = base.files(paths), Texts(), Texts()
    for path in paths:
        old = seen[path] if path in seen else _text(committed.get(path))
        is_shared = (old is None and path in on_base) or _leads_out(root, path)  # As installed packages are.
        if not is_shared and old != (new := _read(root, path)):
            before |= {} if old is None else {path: old}
            after |= {} if new is None else {path: new}
    return before, after


def _is_inside(path: str) -> bool:
    return not path.startswith(("/", "../"))


def _leads_out(root: Path, path: str) -> bool:
    file = root / path
    return os.path.islink(file) and not Path(os.path.realpath(file)).is_relative_to(root)  # noqa: PTH114


def _read(root: Path, path: str) -> str | None:
    is_there = os.path.isfile(root / path) and not _leads_out(root, path)  # noqa: PTH113
    return _text((root / path).read_bytes()) if is_there else None


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="replace").replace("\r\n", "\n")
