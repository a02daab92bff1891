"""Runs git on private bare repositories, out of reach of the user's configuration, attributes and hooks."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.git import config_variables
from forgeonce.text import one_line
from forgeonce.transport import tls
from forgeonce.transport.outcomes import Limits

_INHERITED = (
    *("PATH", "LD_LIBRARY_PATH", "GIT_EXEC_PATH", "SYSTEMROOT", "TMPDIR"),
    *("SSL_CERT_DIR", "SSH_AUTH_SOCK", "GIT_SSH_COMMAND"),
)
_HOMES = ("HOME", "XDG_CONFIG_HOME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


class Login(Struct, frozen=True):
    """An Authorization header, and the root URL beneath which git may send it."""

    root: str
    header: str

    def __repr__(self) -> str:
        return f"Login({self.root!r})"


def create_bare(git_dir: Path) -> None:
    """The least that git accepts. `git init` would copy in hooks and probe the file system's habits."""
    (git_dir / "objects").mkdir(parents=True)
    (git_dir / "refs").mkdir()
    (git_dir / "HEAD").write_bytes(b"ref: refs/heads/main\n")
    (git_dir / "config").write_bytes(b"[core]\nrepositoryformatversion = 0\nbare = true\n")


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty bare repository, for the length of the block."""
    with TemporaryDirectory(prefix="forgeonce-") as folder:
        create_bare(Path(folder))
        yield Path(folder)


def environment(git_dir: Path, settings: Mapping[str, str] | None = None) -> dict[str, str]:
    """Settings travel in the environment, so that a token among them is in no argument or file."""
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    env |= {"GIT_DIR": str(git_dir.absolute()), "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    return env | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"} | config_variables(settings or {})


def user_environment(git_dir: Path) -> dict[str, str]:
    """With the user's own configuration, which says what they ignore. Only for commands that list files."""
    names = (name for name in os.environ if name in _INHERITED + _HOMES or name.startswith("GIT_CONFIG_"))
    return {name: os.environ[name] for name in names} | {"GIT_DIR": str(git_dir.absolute()), "LC_ALL": "C"}


def network_environment(git_dir: Path, login: Login | None, limits: Limits) -> dict[str, str]:
    """For reaching a remote as the transport would: its proxies and certificates, and no redirects."""
    settings = {
        "gc.auto": "0",
        "maintenance.auto": "false",
        "http.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": str(math.ceil(limits.request)),
        # A pack that fits goes as one request with a length. Some proxies refuse a chunked one.
        "http.postBuffer": str(64 * 2**20),
        # libcurl silently repeats a POST that gets no answer on a reused connection, so reuse none.
        "http.version": "HTTP/1.1",
        "http.extraHeader": "Connection: close",
    }
    if login:
        settings[f"http.{login.root}/.extraHeader"] = f"Authorization: {login.header}"
    if authorities := tls.named_authorities(os.environ):
        settings["http.sslCAInfo"] = str(_stored(tls.joined_bundle(authorities), git_dir))
    env = environment(git_dir, settings) | {"GIT_ALLOW_PROTOCOL": "https:http:ssh:file"}
    for name in _PROXIES:  # libcurl reads HTTP_PROXY in lower case only.
        if value := os.environ.get(name) or os.environ.get(name.upper()):
            env[name] = value
    if env.get("no_proxy") != "*":
        env["no_proxy"] = ",".join(filter(None, (env.get("no_proxy"), "localhost,127.0.0.1,::1")))
    return env


def _stored(bundle: bytes, git_dir: Path) -> Path:
    """Put in place whole, since another push from the same repository may be reading it."""
    draft = git_dir.absolute() / f"{token_hex(8)}.pem"
    draft.write_bytes(bundle)
    return draft.replace(draft.with_name("authorities.pem"))


@contextmanager
def child(
    command: Sequence[str], env: Mapping[str, str], cwd: Path | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A process with three pipes, which does not outlive the block."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        yield process
    finally:
        process.kill()
        with suppress(BrokenPipeError), process:
            pass


def running(
    env: Mapping[str, str], *args: str, cwd: Path | None = None
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    if not (program := shutil.which("git")):
        raise InputError("no_git", "Publishing a repository needs git 2.31 or later on PATH.")
    return child([program, *args], env, cwd)


def run(
    env: Mapping[str, str], *args: str, cwd: Path | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    with running(env, *args, cwd=cwd) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(args, -1, b"", b"git did not finish in time")
    return subprocess.CompletedProcess(args, process.returncode, output, errors)


def complaint(output: bytes, login: Login | None = None) -> str:
    """What git said, on one printable line and without the token."""
    said = output.decode(errors="replace")
    if login:
        said = said.replace(login.header.rpartition(" ")[2], "[masked]")
    return tls.with_advice(one_line(said[:600]).rstrip("."))
