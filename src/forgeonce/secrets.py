"""Keeps credentials out of comments, messages and child processes."""

import re
from collections.abc import Callable, Iterable, Mapping

from forgeonce.errors import InputError
from forgeonce.model import ForgeKind

TOKEN_VARIABLES: Mapping[ForgeKind, tuple[str, ...]] = {
    "gitlab": ("FORGEONCE_TOKEN", "GITLAB_TOKEN", "REVIEWDOG_GITLAB_API_TOKEN"),
    "github": ("FORGEONCE_TOKEN", "GITHUB_TOKEN", "REVIEWDOG_GITHUB_API_TOKEN"),
    "gitea": ("FORGEONCE_TOKEN", "GITEA_TOKEN", "REVIEWDOG_GITEA_API_TOKEN"),
}

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK|_PWD"
    r"|(?:^|_)(?:KEY|PASS|PAT|AUTH|JWT|DSN)(?:_|$)",
    re.I,
)
_NOT_THE_SECRET = re.compile(r"_(?:FILE|PATH|DIR|NAME|ID|SOCK|METHOD|TYPE|MODE|PREFIX|USER|USERNAME)$", re.I)
_URL_PASSWORD = re.compile(r"^[a-z][a-z0-9+.-]*://[^/:@\s]*:([^/@\s]+)@", re.I)
_SHORTEST_SECRET = 8  # Masking `true` or `1` would shred ordinary text.


def clean_token(token: str, name: str = "The token") -> str:
    """Fit for a header. A token read from a file often ends in a line break."""
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise InputError("bad_token", f"{name} holds spaces or characters that no token has.")
    return token.strip()


def forge_token(kind: ForgeKind, env: Mapping[str, str]) -> str:
    """The token for a forge of this kind."""
    for name in TOKEN_VARIABLES[kind]:
        if env.get(name, "").strip():
            return clean_token(env[name], name)
    ours, usual = TOKEN_VARIABLES[kind][:2]
    raise InputError("no_token", f"No token for {kind}: set {ours} or {usual}.")


def without_credentials(env: Mapping[str, str]) -> dict[str, str]:
    """An environment for a child process, less our credentials under whatever name they appear."""
    names = {name for names in TOKEN_VARIABLES.values() for name in names} | {"GH_TOKEN"}
    names |= {name for name in env if name.startswith("FORGEONCE_") and _SECRET_NAME.search(name)}
    values = [value for name in names if len(value := env.get(name, "").strip()) >= _SHORTEST_SECRET]
    return {k: v for k, v in env.items() if k not in names and not any(value in v for value in values)}


def masker(env: Mapping[str, str], extra: Iterable[str] = ()) -> Callable[[str], str]:
    """A function that blanks the values of secret-looking variables, and `extra`, out of a text."""
    values = set(extra)
    for name, value in env.items():
        if password := _URL_PASSWORD.match(value):
            values.add(password[1])
        if _SECRET_NAME.search(name) and not _NOT_THE_SECRET.search(name):
            values.update(line.strip() for line in value.splitlines())
    secrets = sorted((v for v in values if len(v) >= _SHORTEST_SECRET), key=lambda v: (-len(v), v))

    def mask(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "[masked]")
        return text

    return mask
