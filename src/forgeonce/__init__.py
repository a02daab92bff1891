"""Publish to GitLab, GitHub and Gitea once.

This module has the public names, which are imported on use for a fast start. docs/architecture.md is the map
of the packages.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "errors": ("ForgeonceError", "InputError", "RejectedError", "UnverifiedError"),
    "model": ("Edit", "Finding", "Linter", "Report"),
    "reports": ("read_reports",),
    "review.entry_point": ("publish_review",),
    "review.local_check": ("Checked", "check"),
    "doctor.diagnosis": ("Diagnosis", "diagnose"),
    "review.receipt": ("Receipt",),
    "review.stats.survey": ("Stats", "stats"),
    "transport.outcomes": ("Limits",),
}

if TYPE_CHECKING:
    from forgeonce.doctor.diagnosis import Diagnosis as Diagnosis
    from forgeonce.doctor.diagnosis import diagnose as diagnose
    from forgeonce.errors import ForgeonceError as ForgeonceError
    from forgeonce.errors import InputError as InputError
    from forgeonce.errors import RejectedError as RejectedError
    from forgeonce.errors import UnverifiedError as UnverifiedError
    from forgeonce.model import Edit as Edit
    from forgeonce.model import Finding as Finding
    from forgeonce.model import Linter as Linter
    from forgeonce.model import Report as Report
    from forgeonce.reports import read_reports as read_reports
    from forgeonce.review.entry_point import publish_review as publish_review
    from forgeonce.review.local_check import Checked as Checked
    from forgeonce.review.local_check import check as check
    from forgeonce.review.receipt import Receipt as Receipt
    from forgeonce.review.stats.survey import Stats as Stats
    from forgeonce.review.stats.survey import stats as stats
    from forgeonce.transport.outcomes import Limits as Limits
else:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"forgeonce.{module}"), name)
        raise AttributeError(f"module 'forgeonce' has no attribute {name!r}")
