"""What a plan may ask of the server. Anything that the operator has not listed is refused.

Whoever sends a plan could otherwise have any variable of the server's sent to any host, or give anybody the
rights of the server's token.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forgeonce.errors import InputError
from forgeonce.forges.repo_settings import Role
from forgeonce.repo.settings.wanted import RepositorySettings

_HOST = r"(?:https?://)?(?:[\w.*-]+|\[[0-9a-fA-F:]+\])(?::[\d*]+)?"
_TEMPLATE = "template:"
_ROLES = "|".join(map(str, Role))


@dataclass(frozen=True)
class Permits:
    """The values of `--webhook-host`, `--secret-env` and `--grant`, as they were typed."""

    webhook_hosts: Sequence[str] = ()
    secret_envs: Sequence[str] = ()
    grants: Sequence[str] = ()

    def __post_init__(self) -> None:
        _check_form("--webhook-host", self.webhook_hosts, _HOST, "HOST or HOST:PORT, such as '*.example.com'")
        secret = rf"[A-Za-z_]\w*(?:={_TEMPLATE}\S+|={_HOST})?"
        _check_form("--secret-env", self.secret_envs, secret, f"NAME, NAME=HOST or NAME={_TEMPLATE}GLOB")
        grant = rf"(?:user|team):[\w./*-]+=(?:{_ROLES})"
        _check_form("--grant", self.grants, grant, "user:NAME=ROLE or team:NAME=ROLE")

    @property
    def secret_names(self) -> list[str]:
        return [entry.partition("=")[0] for entry in self.secret_envs]

    def templates_given(self, variable: str) -> list[str]:
        """The globs of the templates that may read it. A webhook's secret is not for any template."""
        prefix = f"{variable}={_TEMPLATE}"
        return [entry.removeprefix(prefix) for entry in self.secret_envs if entry.startswith(prefix)]

    def check(self, settings: RepositorySettings) -> None:
        if refusals := list(self._refusals(settings)):
            raise InputError(
                "settings_not_allowed", f"This server does not allow {'; '.join(refusals[:20])}."
            )

    def _refusals(self, settings: RepositorySettings) -> Iterator[str]:
        for hook in settings.webhooks:
            if not any(_is_at(hook.origin, host) for host in self.webhook_hosts):
                yield f"a webhook at {hook.origin} (--webhook-host)"
            if hook.secret_env and not self._allows_secret(hook.secret_env, hook.origin):
                yield f"the secret in {hook.secret_env} for {hook.origin} (--secret-env)"
        for kind, roles in (("user", settings.access.users), ("team", settings.access.teams)):
            for name, role in roles.items():
                if not self._allows_grant(f"{kind}:{name}", Role[role.upper()]):
                    yield f"the role {role} for the {kind} {name} (--grant)"

    def _allows_secret(self, name: str, origin: str) -> bool:
        entries = (entry.partition("=") for entry in self.secret_envs if f"={_TEMPLATE}" not in entry)
        return any(name == allowed and (not host or _is_at(origin, host)) for allowed, _, host in entries)

    def _allows_grant(self, who: str, role: Role) -> bool:
        entries = (entry.partition("=") for entry in self.grants)
        return any(_matches(who, pattern) and role <= Role[most.upper()] for pattern, _, most in entries)


def _is_at(origin: str, host: str) -> bool:
    return _matches(origin, host if "://" in host else f"https://{host}")


def _matches(text: str, pattern: str) -> bool:
    """`*` crosses neither a slash, into another group, nor a colon, to another port."""
    return re.fullmatch("[^/:]*".join(map(re.escape, pattern.split("*"))), text, re.I) is not None


def _check_form(flag: str, entries: Sequence[str], pattern: str, form: str) -> None:
    for entry in entries:
        if not re.fullmatch(pattern, entry, re.A):
            raise InputError("usage", f"{flag} takes {form}, not {entry!r}.")
