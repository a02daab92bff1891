"""Renders a template's files and names in `sandbox`, a process with bounded memory and time, and no token."""

import marshal
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from forgeonce.errors import InputError
from forgeonce.repo.bare_git import child
from forgeonce.repo.templates.template_files import JINJA, MAX_FILE_BYTES, Source, template_error

MAX_MEMORY = 2**30
MAX_SECONDS = 10.0
"""Of processor time, for one file."""
_INHERITED = ("LD_LIBRARY_PATH", "SYSTEMROOT", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")


def python_environment() -> dict[str, str]:
    """What another Python needs in order to import the same modules."""
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # With one seed, a set has the same order in every run.
    return env | {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))}


class Renderer(ExitStack):
    """The process starts when it is first needed, and ends with the block."""

    def __init__(self, values: Mapping[str, object]) -> None:
        super().__init__()
        self._unsent = marshal.dumps((MAX_FILE_BYTES, MAX_MEMORY, MAX_SECONDS, dict(values)))
        self._names: dict[str, str] = {}
        self.used: set[str] = set()
        """The variables that whatever was rendered so far refers to."""
        self.missing: set[str] = set()
        """The variables for want of which something could not be rendered."""

    @cached_property
    def _process(self) -> subprocess.Popen[bytes]:
        program = str(Path(__file__).with_name("sandbox.py"))
        return self.enter_context(
            child([sys.executable, "-S", "-P", "-W", "ignore", program], python_environment())
        )

    def start(self) -> None:
        """Let it load while the caller does something else."""
        _ = self._process

    def render_path(self, source: Source) -> str | None:
        """The path that a file gets, or null if a condition in one of its names leaves it out."""
        parts = []
        for name in (source.path.removesuffix(JINJA) if source.is_jinja else source.path).split("/"):
            if ("{{" in name or "{%" in name) and name not in self._names:
                self._names[name] = os.fsdecode(self.render(os.fsencode(name), source.path))
            if "{%" in name and not self._names[name]:
                return None
            parts.append(self._names.get(name, name))
        return "/".join(parts)

    def missing_in(self, files: Iterable[Source]) -> list[str]:
        """Every value that the files and their names need, and that was not given."""
        for source in files:
            with suppress(InputError):
                if self.render_path(source) is None:
                    continue
            with suppress(InputError):
                if source.is_jinja and source.size <= MAX_FILE_BYTES:
                    self.render(source.read(), source.path)
        return sorted(self.missing)

    def render(self, source: bytes, path: str) -> bytes:
        """Render a file's content, or a name in its path. `path` is for messages."""
        process, request, self._unsent = self._process, self._unsent + marshal.dumps(source), b""
        assert process.stdin and process.stdout and process.stderr
        with suppress(BrokenPipeError, EOFError):
            process.stdin.write(request)
            process.stdin.flush()
            answer, variables, missing = marshal.load(process.stdout)
            self.used.update(variables)
            self.missing.update(missing)
            if isinstance(answer, bytes):
                return answer
            raise template_error(path, answer.rstrip("."))
        last_words = process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        if -process.wait() == getattr(signal, "SIGPROF", None):
            raise template_error(path, f"rendering it takes more than {MAX_SECONDS:g} s")
        raise template_error(path, f"the renderer stopped: {last_words or process.returncode}")
