"""What is known of a kind of forge before any request is sent. Each forge's package has one `Spec`."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from msgspec import Struct

from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.records import Site, User
from forgeonce.transport.outcomes import Limits

TokenSource = Callable[[], Awaitable[str]]


class Connection(Struct, frozen=True, kw_only=True):
    """How to reach one installation as one account."""

    site: Site
    token: TokenSource
    allow_http: bool = False
    limits: Limits | None = None


class Accounts(Protocol):
    """The server's way to each repository. Runs that share a `Forge` share its connections and its quota."""

    bot: User | None = None
    """Null only for an app that is not installed anywhere yet."""

    async def sign_in(self) -> None:
        """Called first, so that wrong credentials stop the server at its start."""

    async def forge(self, repo: str) -> HttpForge: ...

    async def repositories(self) -> tuple[str, ...]:
        """Every repository that the bot is a member of, or is installed on."""

    def refused(self, repo: str) -> None:
        """The forge did not accept the token for this repository."""

    async def check(self) -> None:
        """Ask the forge afresh, and raise unless it accepts the credentials."""

    async def close(self) -> None: ...


class ServerContext(Struct, frozen=True, kw_only=True):
    """What the server gives to its `Accounts`."""

    site: Site
    env: Mapping[str, str]
    allow_http: bool
    open: Callable[[TokenSource], HttpForge]
    log: Callable[..., None]
    """Takes an event's name, an error, and the line's other fields by keyword."""


class Spec(Struct, frozen=True, kw_only=True):
    """Every run loads every forge's spec, so its functions import the adapter only when they are called."""

    kind: str
    """The value of `--forge`. Plans store it."""
    title: str
    aliases: tuple[str, ...] = ()
    """Other products that have the same API, as a CI system may call them."""
    open: Callable[[Connection], HttpForge]

    token_variables: tuple[str, ...]
    """Where to look for a token after FORGEONCE_TOKEN. The usual variable comes first."""
    other_token_variables: tuple[str, ...] = ()
    """Other tools' variables for such a token. They are never used, and are kept from linters too."""

    address_variable: str
    """Where reviewdog looks for the installation's address, in a CI system that does not tell it."""
    default_url: str | None = None
    """The installation that is meant when only the kind of forge is given."""
    hosts: tuple[str, ...] = ()
    """Public installations, whose address tells the kind of forge."""
    hosted_as: Callable[[str], str | None] = lambda host: None
    """For any host of the vendor's own service, such as its API's: the host of the web pages."""
    api_paths: tuple[str, ...]
    """What the addresses of its APIs add to the site's."""
    request_path: str
    """A pattern for the path of a merge request's page. Its groups are the repository and the number."""
    request_ending: str
    """How that path ends, for an error message."""
    root_probe: str | None = None
    """Only for a forge with subgroups, which look like a sub-path: a path at its root that gives JSON."""

    require_status_advice: str
    """How to make a failed commit status stop a person's merge: a sentence, less its full stop."""

    codeowners: str | None = None
    """The module that implements `codeowners.Syntax`."""
    codeowners_paths: tuple[str, ...] = ()
    """Where CODEOWNERS is looked for, in turn."""
    webhooks: str | None = None
    """The module that implements `webhooks.Webhooks`. Without one, `serve` does not start."""
    app: Callable[[ServerContext], Accounts | None] = lambda context: None
    """The accounts of an installed app, if the environment names one in place of a token."""
    sweeps_back_off: bool = False
    """It has a quota, and an event for all that can hold a merge back, so sweeps need seldom look again."""
    status_per_pipeline: bool = False
    """A commit status is part of one pipeline, so a newer pipeline lacks it."""
    first_push_advice: str = ""
    """What a push to an empty repository takes, as a clause that ends a sentence."""
