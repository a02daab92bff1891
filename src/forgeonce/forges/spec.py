"""What is known of a kind of forge before any request is sent. Each forge's package has one `Spec`."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.records import Site
from forgeonce.transport.outcomes import Limits

TokenSource = Callable[[], Awaitable[str]]


class Connection(Struct, frozen=True, kw_only=True):
    """How to reach one installation as one account."""

    site: Site
    token: TokenSource
    allow_http: bool = False
    limits: Limits | None = None


class Spec(Struct, frozen=True, kw_only=True):
    """Every run loads every forge's spec, so its functions import the adapter only when they are called."""

    kind: str
    """The value of `--forge`. Plans store it."""
    title: str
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
