"""Modules that come with the `policy` extra."""

from importlib import import_module
from types import ModuleType

from forgeonce.errors import InputError


class MissingExtra(InputError):
    pass


def optional(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingExtra(
            "missing_extra",
            f"A policy with rules needs the policy extra ({error}). "
            'Install it from a clone of forgeonce: pip install ".[policy]"',
        ) from None
