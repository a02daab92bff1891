"""Sharing out the runs, and playing episodes until each share is met."""

import contextlib
import itertools
import math
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness.gitea.server import Stalled, has_stalled

from chaos.evidence import EvidenceEpisode
from chaos.merges import MergeEpisode, UpdateEpisode
from chaos.repositories import RepositoryEpisode
from chaos.repository_settings import SettingsEpisode
from chaos.reviews import ReviewEpisode
from chaos.sabotage import SABOTAGES
from chaos.serving import ServeEpisode
from chaos.tally import Tally

EPISODES = {
    kind.job: kind
    for kind in (
        ReviewEpisode,
        MergeEpisode,
        UpdateEpisode,
        EvidenceEpisode,
        ServeEpisode,
        RepositoryEpisode,
        SettingsEpisode,
    )
}
_WEIGHTS = {
    "serve": 0.05,
    "evidence": 0.1,
    "review": 0.5,
    "merge": 0.15,
    "update": 0.05,
    "repository": 0.1,
    "settings": 0.05,
}
_SHARE = 100


class Share(NamedTuple):
    seed: str  # CAMPAIGN/JOB/FORGE/NUMBER. An episode's seed adds a dot and its own number.
    faulted: int
    sabotage: str | None = None


def shares(seed, runs, gitea_runs, sabotage=None):
    """The slowest first, so that the workers finish together."""
    weights = {SABOTAGES[sabotage].job: 1} if sabotage else _WEIGHTS
    simulated = max(0, runs - gitea_runs) / 2
    for forge, total in (("gitea", gitea_runs), ("gitlab", simulated), ("github", simulated)):
        for job, weight in weights.items():
            wanted = math.ceil(total * weight)
            for number, done in enumerate(range(0, wanted, _SHARE)):
                yield Share(f"{seed}/{job}/{forge}/{number}", min(_SHARE, wanted - done), sabotage)


def play_share(share):
    tally, numbers = Tally(), itertools.count()
    while tally.total("faulted") < share.faulted:
        tally.add(play(f"{share.seed}.{next(numbers)}", share.sabotage).tally)
    return tally


def play(seed, sabotage=None):
    """One episode on a forge of its own, outside any git checkout."""
    _, job, forge, _ = seed.split("/")
    with (
        TemporaryDirectory(prefix="forgeonce-chaos-") as folder,
        contextlib.chdir(folder),
        import_module(f"harness.{forge}").make_world(Path(folder)) as world,
        SABOTAGES[sabotage].applied() if sabotage else contextlib.nullcontext(),
    ):
        episode = EPISODES[job](world, Path(folder), seed, sabotage)
        try:
            episode.play()
        except Stalled:
            pass
        except Exception as error:
            error.add_note(f"In the episode with --seed {seed}")
            raise
    if forge == "gitea" and has_stalled():
        print(f"The episode {seed} is not counted: Gitea never acted on a push.", file=sys.stderr)
        episode.tally = Tally()
    return episode
