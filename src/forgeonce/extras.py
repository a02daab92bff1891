"""Libraries that come with one of the package's extras, and the error for when it is not installed."""

from collections.abc import Callable
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from types import ModuleType

from forgeonce.errors import InputError

_NEEDED_BY = {
    "policy": "A policy with rules",
    "repo": "Publishing",
    "server": "serve",
    "templates": "A Copier, cookiecutter or Backstage template",
}

installers: dict[str, Callable[[], object]] = {}
"""By extra, a way to install it that is tried once. Only the command that `install.py` makes gives any."""


class MissingExtra(InputError):
    def __init__(self, extra: str, cause: object) -> None:
        super().__init__(
            "missing_extra",
            f"{_NEEDED_BY[extra]} needs the {extra} extra ({cause}). "
            f'Install it from a clone of forgeonce: pip install ".[{extra}]"',
        )


def require_extra(extra: str, *modules: str) -> None:
    """Fail early if one of `modules` is not installed. Nothing is imported."""
    for name in modules:
        if not find_spec(name):
            raise MissingExtra(extra, f"{name} is missing")


def import_extra(extra: str, module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        if not (install := installers.pop(extra, None)):
            raise MissingExtra(extra, error) from None
    install()
    invalidate_caches()
    return import_extra(extra, module)
