"""The settings of files on this machine. Their rules are not compiled, so no extra is needed."""

from collections.abc import Mapping

import msgspec

from forgeonce.documents.shape import InvalidFile, read_file
from forgeonce.policy.language.policy_file import PolicySpec, ReportSpec
from forgeonce.policy.language.source_settings import settings_problems


def reports_in(name: str, data: bytes) -> Mapping[str, ReportSpec]:
    """The entries under `reports`. Raises InvalidFile."""
    root = read_file(name, data, PolicySpec)
    reports = msgspec.convert(root.value, PolicySpec).reports
    problems = [one for source, entry in reports.items() for one in settings_problems(source, entry, root)]
    if problems:
        raise InvalidFile(name, problems)
    return reports
