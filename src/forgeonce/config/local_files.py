"""The settings of files on this machine. Their rules are not compiled, so no extra is needed."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from forgeonce.config.sources import Sources
from forgeonce.documents.shape import InvalidFile, read_file
from forgeonce.errors import InputError
from forgeonce.policy.language.policy_file import PolicySpec, ReportSpec
from forgeonce.policy.language.source_settings import settings_problems
from forgeonce.policy.load import POLICY_PATH, check_formats


def reports_in(name: str, data: bytes) -> Mapping[str, ReportSpec]:
    """The entries under `reports`. Raises InvalidFile."""
    root = read_file(name, data, PolicySpec)
    reports = msgspec.convert(root.value, PolicySpec).reports
    problems = [one for source, entry in reports.items() for one in settings_problems(source, entry, root)]
    if problems:
        raise InvalidFile(name, problems)
    check_formats(name, data, reports)
    return reports


def sources_in(root: Path, policy_from: str | Path | None = None) -> Sources:
    """The settings of a work tree's file, if it has one, under those of the organisation's."""
    own = root / POLICY_PATH
    try:
        required = {} if policy_from is None else reports_in(str(policy_from), Path(policy_from).read_bytes())
        return Sources(required, reports_in(POLICY_PATH, own.read_bytes()) if own.exists() else {})
    except OSError as error:
        raise InputError("unreadable_file", f"Cannot read {error.filename}: {error.strerror}.") from None
