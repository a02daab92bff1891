"""One server for each state folder. The system frees the lock however its holder ends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from forgeonce.errors import InputError


class StateLock:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._path = self.folder / "serve.lock"
        self._running = self.folder / "serve.running"
        self._lock = FileLock(self._path, blocking=False)
        self._locked_file: os.stat_result | None = None
        self.after_crash = False
        """The last server here did not stop cleanly, so its writes may still be landing."""

    @contextmanager
    def holding(self) -> Iterator[None]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire()
            self._locked_file, self.after_crash = self._path.stat(), self._running.exists()
            self._running.touch()
        except Timeout:
            raise InputError(
                "already_running",
                f"Another `forgeonce serve` holds {self.folder}. Replicas are not supported.",
            ) from None
        except OSError as error:
            raise InputError("bad_state", f"Cannot use the state folder {self.folder}: {error}") from None
        try:
            yield
        finally:
            if self.held:
                self._running.unlink(missing_ok=True)
                self._lock.release()

    @property
    def held(self) -> bool:
        """Checked afresh: a lock on a file that was deleted or replaced keeps nobody out."""
        if not (self._lock.is_locked and self._locked_file):
            return False
        try:
            return os.path.samestat(self._locked_file, self._path.stat())
        except OSError:
            return False
