"""The files that `--output` names.

They are written on every way out of a run, so they are not among the review's `OUTPUTS`. An `Export` (in
`collecting`) gathers what the run learns. `entries` gives each finding its fingerprint, and `sarif`,
`code_quality` and `counts` each render one format.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from forgeonce.model import Report

if TYPE_CHECKING:
    from forgeonce.review.exports.collecting import Export

Outputs = Mapping[str, str | Path]
"""By format, the file to write."""


@contextmanager
def exporting(
    outputs: Outputs, reports: Sequence[Report] = (), *, token: str | None = None, on_success: bool = True
) -> Iterator["Export | None"]:
    """Writes the files when the block ends. Null if there are none, and then nothing is imported.

    Pass `on_success=False` for a block that only leads up to the run, so that only its failure is written.
    """
    if not outputs:
        yield None
        return
    from forgeonce.review.exports.collecting import Export

    export = Export(outputs, reports, token)
    export.prepare()
    try:
        yield export
    except BaseException as error:
        export.finish_after(error)
        raise
    if on_success:
        export.finish()
