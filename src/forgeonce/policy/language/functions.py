"""What an expression may call beyond CEL's standard: the library's extensions, `bump` and `quantity`."""

import math
import re
from decimal import Decimal
from types import ModuleType
from typing import Any, Literal

Bump = Literal["major", "minor", "patch", "digest", "downgrade", "other"]

_EXTENSIONS = ("bindings", "optional", "strings", "sets", "lists", "math", "regex")

_DIGEST = re.compile(r"@sha256:[0-9a-f]{64}(?![^\s\"'])")
_VERSION = re.compile(
    r"""
    (?: (?<![^\s:@\#=<>^~"']) (?<!!=) v?     # First, or after a separator or an operator other than !=
      | (?<=toolchain\ go) )                 # Or as go.mod writes its toolchain
    ( [0-9]{1,18} (?:\.[0-9]{1,18})*+ )
    (?![^\s@,;+_"'-])                        # Last, or before a separator or a suffix
    """,
    re.VERBOSE,
)
_SUFFIX = re.compile(r"[^\s,;\"']*")
_PRERELEASE = re.compile(
    r"(?<![a-z])(?:alpha|beta|rc|cr|pre|prerelease|preview|dev|devel|develop|snapshot|nightly|canary|next|ea"
    r"|edge|unstable|experimental|test|testing|milestone|[abm](?=\.?[0-9]))(?![a-z])",
    re.I,
)

_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*+|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3}$)?)([A-Za-z]{0,2})")
_UNITS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", start=1)},
}


def bump(old: object, new: object) -> Bump:
    """How a version moves, alone or within a reference such as `nginx:1.27.0-alpine@sha256:...`.

    Everything but one version and the digest must stay the same. A float is never a version: 1.10 is 1.1.
    """
    if type(old) not in (str, int) or type(new) not in (str, int) or str(old) == str(new):
        return "other"
    before, after = (_DIGEST.sub("@\0", str(side)) for side in (old, new))
    if before == after:
        return "digest"
    # Versions are at the odd places, and the text around them at the even ones.
    old_parts, new_parts = _VERSION.split(before), _VERSION.split(after)
    if old_parts[::2] != new_parts[::2]:
        return "other"
    changed = [at for at, part in enumerate(old_parts) if part != new_parts[at]]
    if len(changed) != 1 or not _is_release(followed_by="".join(old_parts[changed[0] + 1 :])):
        return "other"
    return _step(old_parts[changed[0]], new_parts[changed[0]])


def _is_release(followed_by: str) -> bool:
    """Numbers before a path, a tag or a version belong to a name, as in `10.0.0.1-eu/app:2`."""
    suffix = "".join(_SUFFIX.findall(followed_by)[:1]).removesuffix("@\0")
    return not (re.search("[/:@]", suffix) or _PRERELEASE.search(suffix))


def _step(old: str, new: str) -> Bump:
    before, after = ([int(part) for part in side.split(".")] for side in (old, new))
    if len(before) != len(after) or before == after:
        return "other"
    if after < before:
        return "downgrade"
    if before[0] != after[0]:
        return "major"
    if before[1] != after[1]:
        return "minor" if before[0] else "major"
    return "patch"


def quantity(value: object) -> float:
    """The number that a Kubernetes quantity such as `512Mi`, `250m` or `2` stands for."""
    found = _QUANTITY.fullmatch(str(value)) if type(value) in (str, int, float) else None
    if found and found[2] in _UNITS and math.isfinite(size := float(Decimal(found[1]) * _UNITS[found[2]])):
        return size
    raise ValueError(f"{value!r:.80} is not a quantity")


def environment(cel: ModuleType, variables: dict[str, Any], functions: list[Any]) -> Any:
    """A CEL environment with these variables and functions, and with everything in this module."""
    # The library offers its extensions for sets and regular expressions only through a configuration.
    listed = ", ".join(f"{{name: {name}, version: latest}}" for name in _EXTENSIONS)
    anything = cel.Type.DYN
    own = {
        "bump": cel.Overload("bump_values", cel.Type.STRING, [anything, anything], impl=bump),
        # Were it declared a double, it could not be compared with a whole number.
        "quantity": cel.Overload("quantity_value", anything, [anything], impl=quantity),
    }
    declared = [cel.FunctionDecl(name, [overload]) for name, overload in own.items()]
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(f"extensions: [{listed}]"),
        variables=variables,
        extensions=[cel.CelExtension("forgeonce", declared)],
        functions=functions,
    )
