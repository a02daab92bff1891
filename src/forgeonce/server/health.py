"""What the server says of itself: whether it is alive, whether it is ready, and what it guarantees."""

import asyncio
import time

from forgeonce import __version__
from forgeonce.doctor.diagnosis import BEST_EFFORT, SERIALIZED
from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.spec import Accounts
from forgeonce.server.configuration import Settings
from forgeonce.server.logs import log_event
from forgeonce.server.reviews.queue import KeyedQueue
from forgeonce.server.reviews.reconciler import Job
from forgeonce.server.state_lock import StateLock

_SIGN_IN_TIMEOUT = 5.0
# In units of --retry-pause.
_STALLED_AFTER = 12
_CREDENTIALS_TRUSTED_FOR = 2


class Health:
    """Anyone may ask whether the server is ready, so the forge's verdict on the credentials is kept."""

    def __init__(
        self, settings: Settings, accounts: Accounts, lock: StateLock, queue: KeyedQueue[Job]
    ) -> None:
        self._settings, self._accounts, self._lock, self._queue = settings, accounts, lock, queue
        self._asking = asyncio.Lock()
        self._refusal: ForgeonceError | None = None
        self._ask_at = 0.0
        self._logged: str | None = None

    def why_restart(self) -> ForgeonceError | None:
        if self._lock.held:
            return None
        return UnverifiedError("lock_lost", "The state folder's lock is gone. Restart the server.")

    async def why_not_ready(self) -> ForgeonceError | None:
        """Each change is logged."""
        async with self._asking:
            if time.monotonic() >= self._ask_at:
                self._refusal = await self._sign_in()
                self._ask_at = time.monotonic() + _CREDENTIALS_TRUSTED_FOR * self._settings.retry_pause
        problem = self._refusal or self.why_restart() or self._stall()
        code = problem.code if problem else None
        if code != self._logged:
            self._logged = code
            log_event("not_ready" if problem else "ready", problem)
        return problem

    async def _sign_in(self) -> ForgeonceError | None:
        try:
            await asyncio.wait_for(self._accounts.check(), _SIGN_IN_TIMEOUT)
        except TimeoutError:
            detail = f"The forge is hung or rate limiting: no answer came in {_SIGN_IN_TIMEOUT:.0f} s."
            return UnverifiedError("forge_unavailable", detail)
        except ForgeonceError as error:
            return error
        return None

    def _stall(self) -> ForgeonceError | None:
        queue = self._queue
        if queue.stalled_for <= _STALLED_AFTER * self._settings.retry_pause:
            return None
        return UnverifiedError(
            "queue_stalled",
            f"No run has succeeded for {queue.stalled_for:.0f} s, "
            f"with {queue.running} under way and {queue.waiting} waiting.",
        )

    def doctor(self) -> dict[str, object]:
        settings, held, bot = self._settings, self._lock.held, self._accounts.bot
        return {
            "duplicate_prevention": SERIALIZED if held else BEST_EFFORT,
            "evidence": (
                f"This process holds the lock in {self._lock.folder}, and one lock for each merge request. "
                "A server with another state folder, or a CI job on the same channel, is outside that."
                if held
                else f"The lock in {self._lock.folder} was removed, so a second server could start. Restart."
            ),
            "version": __version__,
            "forge": settings.site.kind,
            "forge_url": settings.site.url,
            "bot": bot.login if bot else None,
            "repositories": settings.repos.patterns,
            "templates": settings.templates,
            "trusted_templates": settings.trusted_templates,
            "webhook_hosts": settings.permits.webhook_hosts,
            "secret_envs": settings.permits.secret_envs,
            "grants": settings.permits.grants,
            "channel": settings.channel,
            "policy_from": settings.policy_from or "none",
            "merge": settings.merge,
        }
