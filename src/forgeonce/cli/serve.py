"""`forgeonce serve`."""

import os
from pathlib import Path
from typing import Any

import click

from forgeonce.cli.common import allow_http_option, forge_option
from forgeonce.extras import require_extra
from forgeonce.server import configuration
from forgeonce.server.configuration import SWEEP_INTERVAL, SWEEP_INTERVAL_PER_REPO, AllowList, Settings
from forgeonce.server.permits import Permits
from forgeonce.urls import check_url

_EXTRA = ("starlette", "uvicorn", "prometheus_client", "jwt", "cryptography", "filelock", "jinja2")


@click.command("serve", context_settings={"show_default": True})
@forge_option
@click.option(
    "--forge-url", metavar="URL", envvar="FORGEONCE_FORGE_URL", help="The root of the forge's pages."
)
@click.option("--public-url", metavar="URL", help="What the forge calls itself, if --forge-url is internal.")
@click.option(
    "--repo", metavar="OWNER/NAME", multiple=True, required=True, help="Allow these: a name or a glob."
)
@click.option(
    "--template", "templates", metavar="GLOB", multiple=True, help="Git URLs that publications may compile."
)
@click.option(
    "--trust-template",
    "trusted_templates",
    metavar="GLOB",
    multiple=True,
    help="Those of them whose hooks, tasks and extensions may run.",
)
@click.option(
    "--webhook-host", metavar="HOST", multiple=True, help="Where a plan's webhooks may point: a glob."
)
@click.option(
    "--secret-env",
    metavar="NAME[=HOST|=template:GLOB]",
    multiple=True,
    help="A variable that a plan may use as a secret: for any webhook, for one at HOST, or for the templates "
    "that match GLOB.",
)
@click.option(
    "--grant",
    metavar="user|team:GLOB=ROLE",
    multiple=True,
    help="To whom a plan may give access, and up to which role.",
)
@click.option(
    "--listen", metavar="HOST:PORT", default="{}:{}".format(*Settings.listen), help="Port 0 picks a free one."
)
@click.option(
    "--state",
    metavar="DIR",
    type=click.Path(path_type=Path),
    default=Settings.state,
    help="Holds the lock, and the ledger of publications.",
)
@click.option("--merge", is_flag=True, help="Approve and merge if the policy decides APPROVE.")
@click.option(
    "--policy-from", metavar="OWNER/REPO:PATH@REF", help="An organisation's policy, applied as well."
)
@click.option(
    "--facts-from",
    metavar="OWNER/REPO",
    multiple=True,
    help="A repository whose files any repository's policy may read as facts.",
)
@click.option("--channel", metavar="NAME", default=Settings.channel, help="Must differ from any CI job's.")
@click.option(
    "--workers",
    metavar="N",
    type=click.IntRange(1, 256),
    default=Settings.workers,
    help="Merge requests handled at once, shared fairly among repositories.",
)
@click.option(
    "--queue-size",
    metavar="N",
    type=click.IntRange(1),
    default=Settings.queue_size,
    help="Queued merge requests. More are left to a sweep.",
)
@click.option(
    "--sweep-interval",
    metavar="SECONDS",
    type=float,
    help=f"Between sweeps: by default {SWEEP_INTERVAL}, "
    f"or {SWEEP_INTERVAL_PER_REPO} for each repository if that is more.",
)
@click.option(
    "--retry-pause",
    metavar="SECONDS",
    type=float,
    default=Settings.retry_pause,
    help="After a failed run. It then doubles.",
)
@click.option("--verbose", is_flag=True, help="Also log progress, retries and waits for a rate limit.")
@allow_http_option
def command(
    forge: str | None,
    forge_url: str | None,
    public_url: str | None,
    repo: tuple[str, ...],
    listen: str,
    webhook_host: tuple[str, ...],
    secret_env: tuple[str, ...],
    grant: tuple[str, ...],
    **options: Any,
) -> int:
    """Enforce each allowed repository's policy on webhooks, and serve the publication API.

    \b
    FORGEONCE_TOKEN           the bot's token; or, for a GitHub App,
                              FORGEONCE_GITHUB_APP_ID and FORGEONCE_GITHUB_APP_KEY_FILE
    FORGEONCE_WEBHOOK_SECRET  the secret of the webhook that points at /webhook
    FORGEONCE_API_TOKEN       the bearer token for /v1, which is off without one

    \b
    forgeonce serve --forge gitea --forge-url https://git.example.com --repo 'acme/*'
    """
    require_extra("server", *_EXTRA)
    site = configuration.locate_site(forge, forge_url, allow_http=options["allow_http"])
    check_url(public_url := public_url or site.url, allow_http=True)
    settings = Settings(
        site=site,
        public_host=configuration.host_of(public_url),
        repos=AllowList(repo),
        permits=Permits(webhook_host, secret_env, grant),
        listen=configuration.listen_address(listen),
        **options,
    )
    from forgeonce.server.process import serve

    serve(settings, os.environ)
    return 0
