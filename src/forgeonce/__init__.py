"""Publish to GitLab, GitHub and Gitea once. Names are imported on use, for a fast start."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from forgeonce.doctor.diagnosis import Diagnosis, diagnose
    from forgeonce.errors import ForgeonceError, InputError, RejectedError, UnverifiedError
    from forgeonce.model import Edit, Finding, Report
    from forgeonce.reports import read_reports
    from forgeonce.review.entry_point import publish_review
    from forgeonce.review.receipt import Receipt
    from forgeonce.transport.outcomes import Limits

__all__ = [
    "Diagnosis",
    "Edit",
    "Finding",
    "ForgeonceError",
    "InputError",
    "Limits",
    "Receipt",
    "RejectedError",
    "Report",
    "UnverifiedError",
    "diagnose",
    "publish_review",
    "read_reports",
]

_HOMES = {
    "errors": ("ForgeonceError", "InputError", "RejectedError", "UnverifiedError"),
    "model": ("Edit", "Finding", "Report"),
    "reports": ("read_reports",),
    "review.entry_point": ("publish_review",),
    "doctor.diagnosis": ("Diagnosis", "diagnose"),
    "review.receipt": ("Receipt",),
    "transport.outcomes": ("Limits",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"forgeonce.{module}"), name)
        raise AttributeError(f"module 'forgeonce' has no attribute {name!r}")
