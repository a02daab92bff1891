"""What a plan's `settings` say, in terms that hold on every forge."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import asdict

from forgeonce.documents.shape import Section
from forgeonce.errors import InputError
from forgeonce.forges.repo_settings import AtLeast, Event, Role, Setting
from forgeonce.model import MergeMethod

RoleName = Literal["read", "triage", "write", "maintain", "admin"]
Name = Annotated[str, Meta(min_length=1, max_length=255)]
Word = Name | int | float
"""Text that YAML may read as a number. `plan_file` sees to it that the number prints as it was written."""
MOST_SETTINGS = 500
_ACCOUNT = re.compile(r"/?\w[\w.-]*(?:/\w[\w.-]*)*", re.A)
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.A)
# No password, backslash or escape, by which a forge could read another host than an allow-list does.
_HOOK_URL = re.compile(
    r"(?P<origin>https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?)(?:[/?][!\"$-~]*)?", re.A
)
_URL_UP_TO_A_KEY = re.compile(r"https?://[^/?]*(?:/[a-z][a-z_.-]{0,13}[a-z0-9](?=[/?]|$))*(?:/$)?")


class Label(Section, frozen=True, omit_defaults=True):
    name: Word
    color: str | int | None
    """Null is what YAML makes of a `#` without quotes."""
    description: Annotated[str, Meta(max_length=255)] | int | float | None = None

    def setting(self) -> Setting:
        color = _text(self.color).removeprefix("#").lower()
        if len(color) == 3:
            color = "".join(digit * 2 for digit in color)
        value = {"name": _text(self.name), "color": color}
        if description := _text(self.description):
            value["description"] = description
        return Setting("label", value["name"], value)


class Access(Section, frozen=True, omit_defaults=True):
    users: dict[Name, RoleName] = {}  # noqa: RUF012 (msgspec copies it, as it does the others)
    teams: dict[Name, RoleName] = {}  # noqa: RUF012


class Protect(Section, frozen=True, omit_defaults=True):
    approvals: Annotated[int, Meta(ge=0, le=100)] = 0
    checks: tuple[Word, ...] = ()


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

    topics: tuple[Word, ...] = ()
    labels: list[Label] = []  # noqa: RUF012
    access: Access = Access()
    protect: Protect | UnsetType | None = UNSET
    webhooks: list[Webhook] = []  # noqa: RUF012
    merge: Merge = Merge()
    variables: dict[Name, str | int | float | bool] = {}  # noqa: RUF012

    def listed(self, branch: str) -> list[Setting]:
        """In the terms of `forges.settings`. `branch` is the one to protect."""
        found = []
        if topics := frozenset(_text(topic).lower() for topic in self.topics):
            found.append(Setting("topics", "", {"topics": topics}))
        found += [label.setting() for label in self.labels]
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
            rule = {"approvals": AtLeast(protect.approvals), "checks": frozenset(map(_text, protect.checks))}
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
        counts = Counter(each.identity for each in listed)
        for each in {each.identity: each for each in listed if counts[each.identity] > 1}.values():
            yield f"The {each.kind} {public_name(each.kind, each.name)!r} is given twice."
        if self.protect is None:
            yield "`protect` is empty. Write `protect: {}` to protect the branch, or leave the key out."
        words = (*self.topics, *(self.protect.checks if self.protect else ()))
        if not all(map(_text, (*words, *(label.name for label in self.labels)))):
            yield "Each topic, label and check needs a name."
        labels = (text for label in self.labels for text in (label.name, label.description))
        for text in map(_text, (*words, *labels)):
            if re.search(r"[\x00-\x1f\x7f]", text):
                yield f"{text!r} must be one line."
        for label in self.labels:
            if not re.fullmatch("[0-9a-f]{6}", label.setting().value["color"]):
                yield f'The color of {label.name!r} must be six hexadecimal digits in quotes, as "#00ff00".'
        for name in (*self.access.users, *self.access.teams):
            if not _ACCOUNT.fullmatch(name):
                yield f"{name!r} is not the name of a user or a team."
        if len(set(map(str.upper, self.variables))) < len(self.variables):
            yield "Two variables differ only in case, which some forges ignore."
        for name in self.variables:
            if not _VARIABLE.fullmatch(name):
                yield f"{name!r} is not a name for a variable: use letters, digits and underscores."
        for number, hook in enumerate(self.webhooks, 1):  # Neither text is repeated, as it may be a secret.
            if not hook.origin:
                yield f"Webhook {number} needs an http(s) URL in ASCII, with no password, space or fragment."
            if hook.secret_env and not _VARIABLE.fullmatch(hook.secret_env):
                yield f"The secret_env of webhook {number} must be the name of an environment variable."


def public_name(kind: str, name: str) -> str:
    """A setting's name, for a message or a log.

    A webhook's URL often holds a key, in its query or its path. So it is shown only as far as it has words.
    """
    if kind != "webhook" or not (shown := _URL_UP_TO_A_KEY.match(name)) or shown[0] == name:
        return name
    return f"{name[: shown.end() + 1]}..."


def _text(value: str | float | None) -> str:
    """Forges drop the space at either end."""
    return "" if value is None else str(value).strip()


def _role(name: RoleName) -> dict[str, Role]:
    return {"role": Role[name.upper()]}
