"""What surrounds a review: what it is given, and where it runs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct, field

from forgeonce.ci import Job
from forgeonce.forges.protocols import Forge, Review
from forgeonce.forges.records import JobIdentity
from forgeonce.git import Checkout
from forgeonce.model import Report
from forgeonce.policy.load import TargetBranch
from forgeonce.review.outputs.merge_lock import Branches
from forgeonce.review.receipt import Journal
from forgeonce.review.settings import Settings
from forgeonce.secrets import Mask

if TYPE_CHECKING:
    from forgeonce.review.exports.collecting import Export


class Context(Struct, frozen=True, kw_only=True):
    """All that a run is given and that is not one of the user's `Settings`."""

    reports: Sequence[Report] = ()
    checkout: Checkout | None = None
    job: Job | None = None
    likely_target: TargetBranch | None = None
    """A guess at the target branch, from the job or the checkout, so that its policy can be read early."""
    env: Mapping[str, str] = {}
    """The CI job's variables. Empty outside CI."""
    mask: Mask = field(default_factory=Mask)
    """Blanks secrets out of text that is about to be published."""
    cache_seal: str = ""
    """Signs the base's cached reports. It is derived from a secret that linters are not given."""
    branches: Branches = field(default_factory=Branches)
    """Runs that share a context take turns to merge."""
    export: "Export | None" = None
    """The files of `--output`, if there are any."""
    on_server: bool = False
    """The server never lints, so a review with no report is no slip there."""
    fact_repos: Sequence[str] | None = None
    """On a server, the only other repositories from which a repository's own policy may read facts."""

    @property
    def job_identity(self) -> JobIdentity | None:
        return self.job.identity if self.job else None


class Run(Struct, frozen=True):
    """What each stage and output is handed. Only the journal changes."""

    forge: Forge
    review: Review
    settings: Settings
    context: Context
    journal: Journal
