"""Keeps credentials out of comments, messages and child processes."""

import re
from collections.abc import Iterable, Mapping

from forgeonce.errors import InputError

SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK|_PWD"
    r"|(?:^|_)(?:KEY|PASS|PAT|AUTH|JWT|DSN)(?:_|$)",
    re.I,
)
_NOT_THE_SECRET = re.compile(r"_(?:FILE|PATH|DIR|NAME|ID|SOCK|METHOD|TYPE|MODE|PREFIX|USER|USERNAME)$", re.I)
_URL_PASSWORD = re.compile(r"^[a-z][a-z0-9+.-]*://[^/:@\s]*:([^/@\s]+)@", re.I)
SHORTEST_SECRET = 8  # Masking `true` or `1` would shred ordinary text.
_WORD = re.compile(r"[A-Za-z][a-z]{0,15}")
_PLACEHOLDERS = {"password", "postgres", "changeme", "disabled", "undefined", "required", "placeholder"}
"""What jobs put in a secret's variable when there is no secret."""


def clean_token(token: str, name: str = "The token") -> str:
    """Fit for a header. A token read from a file often ends in a line break."""
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise InputError("bad_token", f"{name} holds spaces or characters that no token has.")
    return token.strip()


class Mask:
    """Blanks secrets out of a text, when it is called with one."""

    def __init__(self, secrets: Iterable[str] = (), placeholders: Iterable[str] = ()) -> None:
        self._secrets = _longest_first(secrets)
        self._not_words = [secret for secret in self._secrets if not _WORD.fullmatch(secret)]
        self._values = _longest_first([*self._secrets, *placeholders])

    def __call__(self, text: str) -> str:
        return _blank(text, self._secrets)

    def in_names(self, name: str) -> str:
        """For a rule or a path. An ordinary word is there by chance, and a blank would only give it away."""
        return _blank(name, self._secrets if " " in name else self._not_words)

    def every_value(self, text: str) -> str:
        """With the placeholders blanked too, as they may be in threads that are already posted."""
        return _blank(text, self._values)


def masker(env: Mapping[str, str], extra: Iterable[str] = ()) -> Mask:
    """The mask for the values of secret-looking variables, and for `extra`."""
    secrets = set(extra)
    placeholders: set[str] = set()
    for name, value in env.items():
        found = [password[1]] if (password := _URL_PASSWORD.match(value)) else []
        if SECRET_NAME.search(name) and not _NOT_THE_SECRET.search(name):
            found += [line.strip() for line in value.splitlines()]
        for text in found:
            # POSTGRES_PASSWORD=postgres hides nothing, and masking it would shred ordinary text.
            hides_nothing = text.lower() in _PLACEHOLDERS or text.lower() in name.lower()
            (placeholders if hides_nothing else secrets).add(text)
    return Mask(secrets, placeholders)


def _longest_first(values: Iterable[str]) -> list[str]:
    return sorted({v for v in values if len(v) >= SHORTEST_SECRET}, key=lambda v: (-len(v), v))


def _blank(text: str, values: Iterable[str]) -> str:
    for value in values:
        text = text.replace(value, "[masked]")
    return text
