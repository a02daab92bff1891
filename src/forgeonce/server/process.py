"""The server's life: lock, sign in, listen, work, and stop without cutting a write short."""

import asyncio
import ctypes
import gc
import signal
import socket
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from forgeonce.errors import UnverifiedError
from forgeonce.forges.registry import spec_of
from forgeonce.forges.webhooks import webhooks_of
from forgeonce.repo.projection import Projection
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings as ReviewSettings
from forgeonce.secrets import masker
from forgeonce.server.accounts import open_accounts
from forgeonce.server.audit import report_publication
from forgeonce.server.configuration import Settings, webhook_secret
from forgeonce.server.health import Health
from forgeonce.server.http.connections import HttpServer, listen
from forgeonce.server.http.publications import Publications
from forgeonce.server.http.web import Webhook, build_app
from forgeonce.server.logs import log_event, start_logging
from forgeonce.server.metrics import Metrics
from forgeonce.server.reviews.reconciler import Reconciler
from forgeonce.server.state_lock import StateLock
from forgeonce.tasks import at_once

_M_MMAP_THRESHOLD = -3  # https://man7.org/linux/man-pages/man3/mallopt.3.html


def serve(settings: Settings, env: Mapping[str, str]) -> None:
    """Blocks until SIGTERM or SIGINT."""
    webhooks, secret = webhooks_of(spec_of(settings.site.kind)), webhook_secret(env)
    mask = masker(env, [env.get(name, "").strip() for name in settings.permits.secret_names])
    lock, metrics = StateLock(settings.state), Metrics()
    chosen = ReviewSettings(channel=settings.channel, merge=settings.merge, policy_from=settings.policy_from)
    context = Context(mask=mask, on_server=True, fact_repos=settings.facts_from)
    review = partial(reconcile, settings=chosen, context=context)
    metrics.lock_held.set_function(lambda: lock.held)
    start_logging(mask, verbose=settings.verbose)

    async def main(listener: socket.socket) -> None:
        async with open_accounts(settings.site, env, allow_http=settings.allow_http) as accounts:

            def published(repo: str, projection: Projection) -> None:
                report_publication(metrics, repo, projection)
                if (problem := projection.publication.problem) and problem.code == "unauthorized":
                    accounts.refused(repo)

            publications = Publications(
                settings.site,
                accounts.forge,
                settings.state,
                settings.repos,
                settings.templates,
                published,
                trusted_templates=settings.trusted_templates,
                permits=settings.permits,
            )
            reconciler = Reconciler(settings, review, accounts, metrics, lock)
            health = Health(settings, accounts, lock, reconciler.queue)
            webhook = Webhook(webhooks, secret, reconciler.accept, metrics)
            api_token = env.get("FORGEONCE_API_TOKEN", "").strip()
            http = HttpServer(build_app(webhook, metrics, health, api_token, publications.routes))

            _prepare_memory()
            _stop_on_signals(reconciler)
            host, port, *_ = listener.getsockname()
            shown_host = f"[{host}]" if ":" in host else host
            log_event("listening", url=f"http://{shown_host}:{port}", **health.doctor())
            await at_once(
                _answer(http, listener, publications),
                reconciler.work(),
                http.exit_on(reconciler.queue.stopped),
            )
            if not lock.held:
                raise UnverifiedError("lock_lost", f"The lock in {lock.folder} was removed. Start again.")
            log_event("stopped")

    with lock.holding(), listen(*settings.listen) as listener:
        asyncio.run(main(listener))


def _prepare_memory() -> None:
    """Two settings for a process that runs long and must answer promptly."""
    # A full collection of garbage holds up every delivery, mostly to walk through what was imported.
    gc.freeze()
    # asyncio takes 256 KiB for each read of a socket. Unless its first threshold is fixed, glibc soon takes
    # those from the heap, which then keeps growing around the holes that they leave.
    with suppress(AttributeError):  # Other C libraries may lack the function.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 128 * 1024)


async def _answer(http: HttpServer, listener: socket.socket, publications: Publications) -> None:
    async with publications.running():
        await http.serve([listener])


def _stop_on_signals(reconciler: Reconciler) -> None:
    def signalled(number: signal.Signals) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        reconciler.stop(number.name)

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signalled, number)
