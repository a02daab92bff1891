"""The file that `--record` names."""

from pathlib import Path

from forgeonce.errors import InputError
from forgeonce.review.assessment import Assessment
from forgeonce.review.context import Run
from forgeonce.review.outputs.delivery import Delivery


async def write_record(run: Run, assessment: Assessment, _: Delivery) -> None:
    if run.settings.record:
        _write(Path(run.settings.record), assessment.record)


def _write(path: Path, record: bytes) -> None:
    try:
        path.write_bytes(record)
    except OSError as error:
        raise InputError("bad_record", f"Cannot write {path}: {error.strerror}.") from None
