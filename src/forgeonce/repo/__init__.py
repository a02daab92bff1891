"""Publish a new repository from a template, exactly once."""

from forgeonce.repo.api import Options, cancel, init, preview, publish, push, recover, status
from forgeonce.repo.compiler import Compiled
from forgeonce.repo.plan import GitTemplate, Plan
from forgeonce.repo.projection import Projection, PublicationChanged, PublicationError
from forgeonce.repo.statuses import Status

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
    "publish",
    "push",
    "recover",
    "status",
]
