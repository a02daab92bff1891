"""The server's log: one JSON object a line, on standard error, with secrets masked."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from forgeonce.errors import ForgeonceError

_log = logging.getLogger("forgeonce.server")


def log_event(event: str, error: Exception | None = None, /, **fields: object) -> None:
    """Fields that are null or empty are left out. An error that is not one of ours shows its traceback."""
    level, crash = logging.INFO, None
    if isinstance(error, ForgeonceError):
        level, fields = logging.WARNING, {**fields, "error": error.code, "detail": error.detail}
    elif error:
        level, crash = logging.ERROR, error
    kept = {name: value for name, value in fields.items() if value not in (None, "", ())}
    _log.log(level, event, exc_info=crash, extra={"fields": {"event": event, **kept}})


class _JsonLines(logging.Formatter):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            **getattr(record, "fields", {"event": "message", "detail": record.getMessage()}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: self._masked(value) for name, value in line.items()})

    def _masked(self, value: object) -> object:
        if isinstance(value, tuple):
            return list(map(self._masked, value))
        return self._mask(value) if isinstance(value, str) else value


def start_logging(mask: Callable[[str], str], *, verbose: bool) -> None:
    """Takes over the root logger, so that libraries' messages are masked JSON too."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(mask))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("forgeonce").setLevel(logging.INFO if verbose else logging.WARNING)
    _log.setLevel(logging.INFO)
