"""Keeps an untrusted template within its folders, and a trusted one's code away from the token.

An untrusted template runs no code: Jinja's sandbox sees to that. But it steers the libraries, by symlinks,
includes and rendered names, so an audit hook checks every path that they touch.

A trusted template's code has an environment with no token. On Linux it could still read the environment of
another process, so it enters a Landlock domain, which bars that: https://docs.kernel.org/userspace-api/landlock.html
"""

import ctypes
import os
import stat
import struct
import sys
import zoneinfo
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from forgeonce.repo.templates.tools.exchange import MAX_MEMORY, MAX_OUTPUT_BYTES, Job

_READS = ("os.listdir", "os.scandir", "os.chdir")
_WRITES = {  # The audit events that change something, and which of their arguments are paths.
    "os.mkdir": (0,),
    "os.chmod": (0,),
    "os.utime": (0,),
    "os.remove": (0,),
    "os.rmdir": (0,),
    "os.truncate": (0,),
    "os.rename": (0, 1),
    "os.link": (0, 1),
    "os.symlink": (1,),
}
_NEVER = (
    "subprocess.",
    "os.system",
    "os.exec",
    "os.fork",
    "os.posix_spawn",
    "os.spawn",
    "socket.",
    "ctypes.",
)


class Trespass(BaseException):
    """Not an `Exception`, which the libraries catch in order to carry on."""


class _Guard:
    """The audit hook. It lasts as long as the process."""

    def __init__(self, job: Job) -> None:
        self._job, self._written, self._last_written = job, 0, Path(os.devnull)
        self._libraries = [*sys.path, sys.base_prefix, *zoneinfo.TZPATH, "/etc/localtime"]

    def __call__(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            self._check(args[0], writing=bool(args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)))
        elif event in _READS:
            self._check(args[0] or ".", writing=False)
        elif event in _WRITES:
            for index in _WRITES[event]:
                self._check(args[index], writing=True)
        elif event.startswith(_NEVER):
            raise Trespass("it starts a program or opens a connection")

    def _check(self, name: Any, *, writing: bool) -> None:
        if isinstance(name, int):  # A file that is open already.
            return
        job, asked = self._job, Path(os.fsdecode(name)).absolute()
        real = Path(os.path.realpath(asked))
        if real.is_relative_to(job.output):
            if writing:
                self._count(real)
            return
        if not writing and (real.is_relative_to(job.source) or self._is_library(asked)):
            return
        raise Trespass(
            f"it {'writes' if writing else 'reads'} {str(asked)!r}, which leads outside its folders"
        )

    def _is_library(self, asked: Path) -> bool:
        """Python loads modules and time zones by their own paths, never by way of the template's folders."""
        if asked.is_relative_to(self._job.work) or ".." in asked.parts:
            return False
        return any(map(asked.is_relative_to, self._libraries))

    def _count(self, path: Path) -> None:
        if path != self._last_written:
            with suppress(OSError):
                self._written += self._last_written.lstat().st_size
            self._last_written = path
        if self._written > MAX_OUTPUT_BYTES:
            raise Trespass(f"it writes more than {MAX_OUTPUT_BYTES} bytes")


def confine_untrusted(job: Job) -> None:
    if sys.platform != "win32":
        import resource

        for limit, most in ((resource.RLIMIT_AS, MAX_MEMORY), (resource.RLIMIT_CPU, job.seconds)):
            with suppress(ValueError):  # A lower limit is in force, or the system has none.
                resource.setrlimit(limit, (most, resource.getrlimit(limit)[1]))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.dont_write_bytecode = True
    sys.addaudithook(_Guard(job))


# Landlock's system calls have the same numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ_FILE, _MOVE_BETWEEN_FOLDERS, _PATH_BENEATH = 1 << 2, 1 << 13, 1
_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_VERSION = 0x20080522
_MAY_INSPECT_PROCESSES = (19, 21, 38)  # CAP_SYS_PTRACE, CAP_SYS_ADMIN and CAP_PERFMON, which root has.


def confine_trusted(job: Job) -> bool:
    """Bar other processes and `job.credentials`, for all descendants too. False if the system cannot."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)
    rights = _READ_FILE | _MOVE_BETWEEN_FOLDERS
    ruleset = libc.syscall(_CREATE_RULESET, struct.pack("Q", rights), ctypes.c_size_t(8), 0)
    if ruleset < 0:
        return False
    hidden = {Path(name).resolve() for name in job.credentials if os.path.lexists(name)}
    for path in _all_but(hidden, Path("/")):
        with suppress(OSError):
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            allowed = rights if stat.S_ISDIR(os.fstat(handle).st_mode) else _READ_FILE
            libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, handle), 0)
            os.close(handle)
    failures = (
        _drop_capabilities(libc),
        libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))),
        libc.syscall(_RESTRICT_SELF, ruleset, 0),
    )
    os.close(ruleset)
    return not any(failures)


def _all_but(hidden: Collection[Path], path: Path) -> Iterator[Path]:
    """Landlock can only allow, so a path is hidden by allowing all that is beside the way to it."""
    if not any(each.is_relative_to(path) for each in hidden):
        yield path
    elif path not in hidden:
        with suppress(OSError):
            for child in path.iterdir():
                yield from _all_but(hidden, child)


def _drop_capabilities(libc: ctypes.CDLL) -> int:
    header = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    sets = (ctypes.c_uint32 * 3 * 2)()  # The low and the high word of three sets.
    failure: int = libc.capget(header, sets)
    for capability in _MAY_INSPECT_PROCESSES:
        word, bit = divmod(capability, 32)
        sets[word][:] = [held & ~(1 << bit) for held in sets[word]]
    return failure or int(libc.capset(header, sets))
