"""The inline comments of a pull request's reviews.

Gitea lists them only review by review, so each review costs a request. If the bot's are many, the listings
after a write read only those that are new, were written to, or have another count of comments. Other
people's are read once by a run that writes, and if they are many, only by a run that needs them.

Nothing cheaper tells what a review holds. The timeline and the listings of comments leave inline ones out,
and resolving one changes no time or count. Shown by test_only_a_reviews_own_listing_shows_a_resolution.
"""

from collections.abc import Collection, Mapping, Sequence

from forgeonce.errors import RejectedError
from forgeonce.forges.gitea.api import GiteaApi, PullApi
from forgeonce.forges.gitea.records import Note, PullReview
from forgeonce.tasks import together

FEW = 20
"""So many of the bot's reviews, and of other people's, can be read in one round trip."""


class ReviewComments(PullApi):
    """Reads them for one run's listings, and remembers enough to make the later ones cheap."""

    def __init__(self, api: GiteaApi, repo: str, number: int) -> None:
        super().__init__(api, repo, number)
        self.sparing = False
        """Whether a listing may leave out other people's reviews."""
        self.spared = False
        """Whether the last one did."""
        self.known: list[int] = []
        """The reviews that the next listing is sure to want."""
        self._others: dict[tuple[int, int], list[Note]] = {}
        """By the id of a review and its count of comments."""
        self._own: dict[int, list[Note]] = {}
        """The bot's reviews as last listed, if they are many."""
        self._written: set[int | None] = set()

    def note_write(self, comment: int | None = None) -> None:
        """Called before each write, with the comment that it changes, if any."""
        self._written.add(comment)

    def _is_untouched(self, review: int) -> bool:
        """Whether this run has written, though to none of that review's comments."""
        if not self._written or review not in self._own:
            return False
        return self._written.isdisjoint(note.id for note in self._own[review])

    async def read_known(self) -> dict[int, list[Note]]:
        """These reads need not wait for the list of reviews."""
        ids = [id for id in self.known if not self._is_untouched(id)]
        found = await together(map(self._read_early, ids))
        return {id: notes for id, notes in zip(ids, found, strict=True) if notes is not None}

    async def openers(
        self, reviews: Sequence[PullReview], ours: Collection[str], early: Mapping[int, list[Note]]
    ) -> list[Note]:
        """The reviews' own comments, in order. `early` is what `read_known` gave."""
        mine = [review for review in reviews if review.author.id in ours]
        others = [review for review in reviews if review.author.id not in ours]
        is_crowded = len(others) > FEW
        self.spared, self.known = self.sparing and is_crowded, [review.id for review in mine]
        if not (is_crowded or self._written):
            self._others.clear()

        async def read(review: PullReview) -> list[Note]:
            if self._is_untouched(review.id) and len(self._own[review.id]) == review.comments_count:
                return self._own[review.id]
            return early[review.id] if review.id in early else await self._read_listed(review)

        async def read_once(review: PullReview) -> list[Note]:
            if (key := (review.id, review.comments_count)) not in self._others:
                self._others[key] = await read(review)
            return self._others[key]

        theirs = [] if self.spared else others
        found = await together([*map(read, mine), *map(read_once, theirs)])
        by_review = list(zip([*mine, *theirs], found, strict=True))
        bots = {review.id: notes for review, notes in by_review if review.author.id in ours}
        self._own = bots if len(bots) > FEW else {}
        # People's replies are stored in the review too.
        # Shown by test_listing_has_named_authors_and_resolutions_but_no_replies.
        own = (note for review, notes in by_review for note in notes if note.author == review.author)
        return sorted(own, key=lambda note: note.id)

    async def _read_listed(self, review: PullReview) -> list[Note]:
        try:
            return await self._notes(review.id)
        except RejectedError as error:
            if error.code != "not_found" or review.id in {still.id for still in await self._reviews()}:
                raise
            return []  # Its author has just deleted it.

    async def _read_early(self, review: int) -> list[Note] | None:
        """Null if it is refused. If the review is still listed, the next read will say why."""
        try:
            return await self._notes(review)
        except RejectedError:
            return None

    async def _notes(self, review: int) -> list[Note]:
        return await self._api.rows(f"{self._path}/reviews/{review}/comments", Note)
