"""The server's life: lock, sign in, listen, work, and stop without cutting a write short."""

import asyncio
import signal
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

import uvicorn

from forgeonce import __version__
from forgeonce.doctor.diagnosis import BEST_EFFORT, SERIALIZED
from forgeonce.errors import ForgeonceError, InputError, UnverifiedError
from forgeonce.repo.projection import Projection
from forgeonce.review.context import Context
from forgeonce.review.settings import Settings as ReviewSettings
from forgeonce.secrets import masker
from forgeonce.server.accounts import Accounts, open_accounts
from forgeonce.server.audit import report_publication
from forgeonce.server.configuration import Settings, webhook_secret
from forgeonce.server.http.connections import BoundedConnection
from forgeonce.server.http.publications import Publications
from forgeonce.server.http.web import Webhook, build_app
from forgeonce.server.logs import log_event, start_logging
from forgeonce.server.metrics import Metrics
from forgeonce.server.readiness import Readiness
from forgeonce.server.reviews.reconciler import Reconciler
from forgeonce.server.state_lock import StateLock
from forgeonce.tasks import together

# In units of --retry-pause.
_STALLED_AFTER = 12
_CREDENTIALS_TRUSTED_FOR = 2


def serve(settings: Settings, env: Mapping[str, str]) -> None:
    """Blocks until SIGTERM or SIGINT."""
    secret, mask, lock = webhook_secret(env), masker(env), StateLock(settings.state)
    options = ReviewSettings(channel=settings.channel, merge=settings.merge, policy_from=settings.policy_from)
    start_logging(mask, verbose=settings.verbose)

    async def main(listener: socket.socket) -> None:
        async with open_accounts(settings.site, env, allow_http=settings.allow_http) as accounts:
            api_token = env.get("FORGEONCE_API_TOKEN", "").strip()
            await _Process(settings, options, Context(mask=mask), accounts, lock).run(
                listener, secret, api_token
            )

    with lock.holding(), _listen(*settings.listen) as listener:
        asyncio.run(main(listener))


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise InputError("cannot_listen", f"Cannot listen on {host}, port {port}: {error}") from None
    # Connections inherit this. asyncio sets it only on its own sockets, and answers stall without it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Http(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # asyncio takes `backlog` both as the kernel's queue and as the most to accept in one turn. Under
        # overload, connections should wait in a long queue, and not in this process's memory.
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(4096)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to `_Process`: uvicorn would raise the signal again before the runs have ended."""
        yield


class _Process:
    """Wires the HTTP server, the reconciler and the publications together, and stops them in order."""

    def __init__(
        self,
        settings: Settings,
        options: ReviewSettings,
        context: Context,
        accounts: Accounts,
        lock: StateLock,
    ) -> None:
        self._settings, self._accounts, self._lock = settings, accounts, lock
        self._metrics = Metrics()
        self._metrics.lock_held.set_function(lambda: lock.held)
        self._reconciler = Reconciler(settings, options, context, accounts, self._metrics, self._may_write)
        self._stopping = asyncio.Event()

    async def run(self, listener: socket.socket, secret: str, api_token: str) -> None:
        settings = self._settings
        publications = Publications(
            settings.site,
            self._accounts.forge,
            settings.state,
            settings.repos,
            settings.templates,
            report=self._published,
        )
        readiness = Readiness(self._accounts, self._trouble, _CREDENTIALS_TRUSTED_FOR * settings.retry_pause)
        app = build_app(
            Webhook(settings.site.kind, secret, self._reconciler.accept, self._metrics),
            self._metrics,
            healthy=lambda: self._lock.held,
            unready=readiness.problem,
            doctor=self._doctor,
            api_token=api_token,
            api_routes=publications.routes,
        )
        config = uvicorn.Config(
            app,
            http=BoundedConnection,
            backlog=64,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=60,
        )
        http = _Http(config)

        async def answer() -> None:
            async with publications.running():
                await http.serve([listener])

        async def stop() -> None:
            await self._stopping.wait()
            http.should_exit = True

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, partial(self._signalled, number))
        host, port, *_ = listener.getsockname()
        log_event("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}", **self._doctor())
        await together([answer(), self._work(), stop()])
        if not self._lock.held:
            raise UnverifiedError("lock_lost", f"The lock in {self._lock.folder} was removed. Start again.")
        log_event("stopped")

    async def _work(self) -> None:
        if self._lock.after_crash:
            log_event("recovering", seconds=self._settings.retry_pause)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), self._settings.retry_pause)
        sweeping = asyncio.create_task(self._reconciler.sweep_forever())
        try:
            await self._reconciler.queue.work()
        finally:
            sweeping.cancel()
            with suppress(asyncio.CancelledError):
                await sweeping

    def _trouble(self) -> ForgeonceError | None:
        queue = self._reconciler.queue
        if not self._lock.held:
            return UnverifiedError("lock_lost", "The state folder's lock is gone. Restart the server.")
        if queue.stalled_for > _STALLED_AFTER * self._settings.retry_pause:
            return UnverifiedError(
                "queue_stalled",
                f"No run has succeeded for {queue.stalled_for:.0f} s, "
                f"with {queue.running} under way and {queue.waiting} waiting.",
            )
        return None

    def _published(self, repo: str, projection: Projection) -> None:
        report_publication(self._metrics, repo, projection)
        problem = projection.publication.problem
        if problem and problem.code == "unauthorized":
            self._accounts.refused(repo)

    def _signalled(self, number: signal.Signals) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        self._stop(number.name)

    def _may_write(self) -> bool:
        """Without the lock a second server can start, so this one makes way."""
        if not (held := self._lock.held):
            self._stop("lock_lost")
        return held

    def _stop(self, cause: str) -> None:
        if not self._stopping.is_set():
            log_event("stopping", cause=cause, running=self._reconciler.queue.running)
            self._stopping.set()
            self._reconciler.queue.stop()

    def _doctor(self) -> dict[str, object]:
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
            "channel": settings.channel,
            "policy_from": settings.policy_from or "none",
            "merge": settings.merge,
        }
