"""Publish a new repository from a template, exactly once. `forgeonce repo publish` goes this way:

    commands.publish           reads the plan, and checks that it is the one that was pushed
    LocalEngine.publish        connects to the forge; with --server, RemoteEngine asks `serve` for the rest
      Engine.begin             has `templates` make the commit, and binds a publication to it in the ledger
      Engine.drive             takes the project's lock
        Driver.run             reads the forge, asks `next_step`, notes its intent in the ledger, and writes:
          Hosting.create       first the repository,
          pushing.push_commit  then the commit,
          SettingsRun.run      and last the plan's `settings`

A `plan` is read by `plan_file` and written by `authoring`. Commands answer with a `projection`, which
`status_lines` prints. `contract/` is the HTTP API that `RemoteEngine` calls, and `bare_git` runs git.
`LocalEngine` is in `local_engine`, and the steps below it are in `publishing/`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from forgeonce.repo.plan import GitTemplate, Plan
from forgeonce.repo.projection import Projection, PublicationChanged, PublicationError
from forgeonce.repo.publishing.lifecycle import Status

if TYPE_CHECKING:
    from forgeonce.repo.authoring import init
    from forgeonce.repo.commands import Options, cancel, preview, publications, publish, push, recover, status
    from forgeonce.repo.templates.compiler import Compiled
else:

    def __getattr__(name: str) -> object:
        """Whatever does I/O is imported on use, so that the pure modules load without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'authoring' if name == 'init' else 'commands'}"), name)


__all__ = [
    "Compiled",
    "GitTemplate",
    "Options",
    "Plan",
    "Projection",
    "PublicationChanged",
    "PublicationError",
    "Status",
    "cancel",
    "init",
    "preview",
    "publications",
    "publish",
    "push",
    "recover",
    "status",
]
