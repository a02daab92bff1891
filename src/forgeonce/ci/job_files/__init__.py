"""What the CI systems share to make the job that `forgeonce init` writes: a template, with linters put in.

The templates here are links to those in `templates/`, and a wheel holds their contents.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

_REMOTE = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?P<port>(?(scheme)(?::\d+)?))[:/]"
    r"(?P<owner>[\w./-]+)/[^/]+/?"
)


class Remote(Struct, frozen=True):
    """Where a repository is hosted. It holds no password, even if the URL does."""

    host: str
    site: str
    owner: str

    @classmethod
    def parse(cls, url: str) -> "Remote | None":
        found = _REMOTE.fullmatch(url.strip())
        if not found or url.startswith("."):
            return None
        host, on_the_web = found["host"].lower(), found["scheme"] in ("http", "https")
        site = f"{found['scheme']}://{host}{found['port']}" if on_the_web else f"https://{host}"
        return cls(host, site, found["owner"].strip("/"))


class Needs(Struct, frozen=True, kw_only=True):
    """What a job must have before it can run the linters."""

    pip: Sequence[str] = ()
    apt: Sequence[str] = ()
    """Toolchains that a hosted runner has, and the Python image lacks."""
    commands: Sequence[str] = ()


class WantedJob(Struct, frozen=True, kw_only=True):
    """The repository that is to get a job, and the options of `init`."""

    root: Path
    remote: Remote | None
    needs: Needs
    action: str | None
    policy_from: str | None


class JobFile(Struct, frozen=True):
    path: str
    text: str
    next_steps: Sequence[str]


class JobWriter(Struct, frozen=True, kw_only=True):
    """How `init` recognises one CI system's files, and makes a job for it."""

    signs: Sequence[str] = ()
    """Paths that only this system reads."""
    hints: Sequence[str] = ()
    """Paths that other systems read too."""
    ci_files: Callable[[Path], Iterable[Path]]
    """Where a repository may have a job already."""
    job_file: Callable[[WantedJob], JobFile]


def template(name: str) -> str:
    """Without its opening comment, which says where to copy it."""
    return re.sub(r"\A(?:#.*\n)+", "", (files(__name__) / name).read_text("utf-8"))


def replace_lines(text: str, start: str, lines: Sequence[str]) -> str:
    """Put `lines` in place of each line that starts with this pattern, at its indentation."""
    return re.sub(rf"(?m)^( *){start}.*\n", lambda old: "".join(f"{old[1]}{line}\n" for line in lines), text)
