"""What a plan's `settings` say, in terms that hold on every forge."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict

from forgeonce.documents.shape import Section
from forgeonce.errors import InputError
from forgeonce.forges.settings import Event, Role, Setting
from forgeonce.model import MergeMethod

RoleName = Literal["read", "triage", "write", "maintain", "admin"]
Name = Annotated[str, Meta(min_length=1, max_length=255)]
MOST_SETTINGS = 500
_ACCOUNT = re.compile(r"/?\w[\w.-]*(?:/\w[\w.-]*)*", re.A)
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.A)
# No password, backslash or escape, by which a forge could read another host than an allow-list does.
_HOOK_URL = re.compile(
    r"(?P<origin>https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?)(?:[/?][!\"$-~]*)?", re.A
)


class Label(Section, frozen=True, omit_defaults=True):
    name: Annotated[str, Meta(min_length=1, max_length=50)]
    color: str | int
    description: Annotated[str, Meta(max_length=100)] = ""


class Access(Section, frozen=True, omit_defaults=True):
    users: dict[Name, RoleName] = {}  # noqa: RUF012 (msgspec copies it, as it does the others)
    teams: dict[Name, RoleName] = {}  # noqa: RUF012


class Protect(Section, frozen=True, omit_defaults=True):
    approvals: Annotated[int, Meta(ge=0, le=100)] = 0
    checks: tuple[Name, ...] = ()


class Webhook(Section, frozen=True, omit_defaults=True):
    url: Annotated[str, Meta(max_length=2000)]
    events: Annotated[list[Event], Meta(min_length=1)]
    secret_env: str = ""

    @property
    def origin(self) -> str:
        """The scheme, the host and any port. Empty if the URL is not a plain one."""
        return found["origin"].lower() if (found := _HOOK_URL.fullmatch(self.url)) else ""


class Merge(Section, frozen=True, omit_defaults=True):
    methods: Annotated[list[MergeMethod], Meta(min_length=1)] = []  # noqa: RUF012
    delete_branch: bool | None = None


class RepositorySettings(Section, frozen=True, omit_defaults=True):
    """Whatever is left out is left as the forge has it."""

    topics: tuple[Name, ...] = ()
    labels: list[Label] = []  # noqa: RUF012
    access: Access = Access()
    protect: Protect | None = None
    webhooks: list[Webhook] = []  # noqa: RUF012
    merge: Merge = Merge()
    variables: dict[Name, str | int | float | bool] = {}  # noqa: RUF012

    def listed(self, branch: str) -> list[Setting]:
        found = []
        if self.topics:
            found.append(Setting("topics", "", {"topics": frozenset(map(str.lower, self.topics))}))
        for label in self.labels:
            described = {"description": label.description} if label.description else {}
            color = str(label.color).removeprefix("#").lower()
            found.append(Setting("label", label.name, {"name": label.name, "color": color, **described}))
        found += [Setting("user", name, _role(role)) for name, role in self.access.users.items()]
        found += [Setting("team", name, _role(role)) for name, role in self.access.teams.items()]
        for name, value in self.variables.items():
            text = str(value).lower() if isinstance(value, bool) else str(value)
            found.append(Setting("variable", name, {"value": text}))
        if merge := {key: value for key, value in asdict(self.merge).items() if value not in (None, [])}:
            found.append(Setting("merge", "", merge))
        for hook in self.webhooks:
            events = {"events": frozenset(hook.events)}
            found.append(Setting("webhook", hook.url, events, secret_env=hook.secret_env))
        if protect := self.protect:
            rule = {"approvals": protect.approvals, "checks": frozenset(protect.checks)}
            found.append(Setting("protection", branch, rule))
        return found

    def check(self) -> None:
        """Raise for all that no forge would store as it is written."""
        if mistakes := list(self._mistakes()):
            raise InputError("bad_plan", " ".join(mistakes[:20]))

    def _mistakes(self) -> Iterator[str]:
        listed = self.listed("")
        if len(listed) > MOST_SETTINGS:
            yield f"There are more than {MOST_SETTINGS}."
        for (kind, name), count in Counter((each.kind, each.name.casefold()) for each in listed).items():
            if count > 1:
                yield f"The {kind} {public_name(kind, name)!r} is given twice."
        labels = (text for label in self.labels for text in (label.name, label.description))
        for text in (*self.topics, *labels, *(self.protect.checks if self.protect else ())):
            if text != text.strip() or re.search(r"[\x00-\x1f\x7f]", text):
                yield f"{text!r} must be one line, with no space at either end."
        for label in self.labels:
            if not re.fullmatch("#?[0-9a-fA-F]{6}", str(label.color)):
                yield f'The color of {label.name!r} must be six hexadecimal digits, such as "00ff00".'
        for name in (*self.access.users, *self.access.teams):
            if not _ACCOUNT.fullmatch(name):
                yield f"{name!r} is not the name of a user or a team."
        for name in self.variables:
            if not _VARIABLE.fullmatch(name):
                yield f"{name!r} is not a name for a variable: use letters, digits and underscores."
        for number, hook in enumerate(self.webhooks, 1):  # Neither text is repeated, as it may be a secret.
            if not hook.origin:
                yield f"Webhook {number} needs an http(s) URL in ASCII, with no password, space or fragment."
            if hook.secret_env and not _VARIABLE.fullmatch(hook.secret_env):
                yield f"The secret_env of webhook {number} must be the name of an environment variable."


def public_name(kind: str, name: str) -> str:
    """A setting's name, for a message or a log. A webhook's query often holds a key."""
    return name.partition("?")[0] if kind == "webhook" else name


def _role(name: RoleName) -> dict[str, Role]:
    return {"role": Role[name.upper()]}
