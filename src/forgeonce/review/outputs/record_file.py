"""The file that `--record` names."""

from pathlib import Path

from forgeonce.errors import InputError
from forgeonce.review.assessment import Assessment
from forgeonce.review.context import Run
from forgeonce.review.outputs.delivery import Delivery


async def write_record(run: Run, assessment: Assessment, _: Delivery) -> None:
    if not run.settings.record:
        return
    path = Path(run.settings.record)
    try:
        path.write_bytes(assessment.record)
    except OSError as error:
        raise InputError("bad_record", f"Cannot write {path}: {error.strerror}.") from None
