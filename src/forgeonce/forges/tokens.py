"""Finds a forge's token in the environment, and keeps it from child processes."""

from collections.abc import Mapping

from forgeonce.errors import InputError
from forgeonce.forges.registry import SPECS, spec_of
from forgeonce.secrets import SECRET_NAME, SHORTEST_SECRET, clean_token

TOKEN_VARIABLES = {spec.kind: ("FORGEONCE_TOKEN", *spec.token_variables) for spec in SPECS}


def forge_token(kind: str, env: Mapping[str, str]) -> str:
    names = TOKEN_VARIABLES[spec_of(kind).kind]
    for name in names:
        if env.get(name, "").strip():
            return clean_token(env[name], name)
    raise InputError("no_token", f"No token for {kind}: set {' or '.join(names[:2])}.")


def without_credentials(env: Mapping[str, str]) -> dict[str, str]:
    """An environment for a child process, less our credentials under whatever name they appear."""
    names = {name for spec in SPECS for name in (*spec.token_variables, *spec.other_token_variables)}
    names |= {name for name in env if name.startswith("FORGEONCE_") and SECRET_NAME.search(name)}
    values = [value for name in names if len(value := env.get(name, "").strip()) >= SHORTEST_SECRET]
    return {k: v for k, v in env.items() if k not in names and not any(value in v for value in values)}
