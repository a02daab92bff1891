"""The globs of a policy file, which are written from the repository's root."""

from collections.abc import Callable, Sequence
from functools import lru_cache


class BadGlob(ValueError):
    pass


def path_matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """A test of whether a path is among these globs. Raises BadGlob."""
    return _compiled(tuple(globs)) if globs else lambda _: False


@lru_cache(maxsize=256)
def _compiled(globs: tuple[str, ...]) -> Callable[[str], bool]:
    from wcmatch import glob

    if any(path.removeprefix("!").startswith(("/", "./")) or path.endswith("/") for path in globs):
        raise BadGlob("write paths from the repository's root, and a folder as folder/**")
    flags = glob.GLOBSTAR | glob.BRACE | glob.FORCEUNIX | glob.DOTGLOB | glob.NEGATE | glob.NEGATEALL
    try:
        return glob.compile(globs, flags=flags).match
    except Exception as error:  # wcmatch and bracex export no class for "too many patterns".
        raise BadGlob(str(error)) from None
