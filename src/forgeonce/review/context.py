"""What surrounds a review: what it is given, and where it runs. Nothing here is the user's choice."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from forgeonce.ci import Job
from forgeonce.git import Checkout
from forgeonce.model import Report
from forgeonce.review.outputs.merge_lock import Branches
from forgeonce.secrets import Mask


class Context(Struct, frozen=True, kw_only=True):
    reports: Sequence[Report] = ()
    checkout: Checkout | None = None
    workspace: Path = Path()
    """Where the repository's files are on this machine, if they are here at all."""
    job: Job | None = None
    env: Mapping[str, str] = {}
    """The CI job's variables. Empty outside CI."""
    mask: Mask = field(default_factory=Mask)
    """Blanks secrets out of text that is about to be published."""
    branches: Branches = field(default_factory=Branches)
    """Runs that share a context take turns to merge."""
