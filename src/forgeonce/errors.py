"""Errors, sorted by what the caller does next. `code` is stable; the message is for people."""

from typing import Any


class ForgeonceError(Exception):
    """Base of every error that forgeonce raises on purpose."""

    exit_code = 3
    receipt: Any = None
    """For a review that got as far as the forge: its `Receipt`, with the writes and warnings so far."""

    def __init__(self, code: str, detail: str) -> None:
        detail = detail.encode(errors="backslashreplace").decode()  # A file's name may not be Unicode.
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def facts(self) -> dict[str, object]:
        """What `--json` prints beside `error` and `detail`."""
        from msgspec import to_builtins

        return dict(to_builtins(self.receipt) or {})


class InputError(ForgeonceError):
    """Bad usage, configuration or input. Nothing was written: fix the input."""

    exit_code = 2


class RejectedError(ForgeonceError):
    """The forge said no, or a publication ended badly. Rerunning will not help."""

    exit_code = 3


class UnverifiedError(ForgeonceError):
    """An outcome is unknown, or the forge was unavailable. Run again."""

    exit_code = 75
