"""Publish a new repository from a template, exactly once."""

from forgeonce.repo.commands import Options, cancel, init, preview, publish, push, recover, status
from forgeonce.repo.plan_file import GitTemplate, Plan
from forgeonce.repo.projection import Projection, PublicationChanged, PublicationError
from forgeonce.repo.publishing.lifecycle import Status
from forgeonce.repo.templates.compiler import Compiled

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
