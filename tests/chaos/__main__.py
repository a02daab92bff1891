"""`python -m chaos`: run the campaign, print its table, and exit with 1 on any violation."""

import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor

import click

from chaos.campaign import EPISODES, play, play_share, shares
from chaos.sabotage import SABOTAGES
from chaos.tally import Tally

_EPISODE = re.compile(rf"[^/]+/({'|'.join(EPISODES)})/(gitlab|github|gitea)/[^/]+")


@click.command(context_settings={"show_default": True})
@click.option(
    "--runs", type=click.IntRange(1), help="Faulted runs, at least.  [default: 10000; 400 if sabotaged]"
)
@click.option("--gitea-runs", type=click.IntRange(0), help="How many of them on Gitea.  [default: 1 in 20]")
@click.option("--seed", default="1", help="A campaign's seed, or an episode's, to replay it step by step.")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Processes.")
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), help="Break the engine first.")
def main(runs, gitea_runs, seed, jobs, sabotage):
    """Run forgeonce through faults, and count from the forge's side what must never happen."""
    for name in list(os.environ):  # The product must not take the surrounding CI job for its own.
        if name == "CI" or name.startswith(("CI_", "GITLAB_", "GITHUB_", "GITEA_", "FORGEJO_", "FORGEONCE_")):
            del os.environ[name]
    runs, tally = runs or (400 if sabotage else 10_000), Tally()
    gitea_runs = runs // 20 if gitea_runs is None else gitea_runs
    for part in _parts(seed, runs, gitea_runs, jobs, sabotage):
        tally.add(part)
        click.echo(f"{tally.total('faulted'):,} faulted runs", err=True)
        for violation in part.violations:
            click.echo(f"{violation}{f' --sabotage {sabotage}' if sabotage else ''}", err=True)
    click.echo(tally.table())
    sys.exit(bool(tally.violations))


def _parts(seed, runs, gitea_runs, jobs, sabotage):
    if _EPISODE.fullmatch(seed):
        episode = play(seed, sabotage)
        click.echo("\n".join(episode.story), err=True)
        yield episode.tally
    elif "/" in seed:
        raise click.BadParameter("an episode's seed looks like 1/review/gitlab/0.3", param_hint="--seed")
    else:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(play_share, shares(seed, runs, gitea_runs, sabotage))


if __name__ == "__main__":
    main()
