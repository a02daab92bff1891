"""Install this clone of forgeonce for a CI job: quickly, and with the libraries that `requirements/` pins.

    python3 -I install.py FOLDER [EXTRA,...]

FOLDER becomes a virtual environment with the command in its `bin`. Nothing is built, and each wheel must have
its recorded hash. The `policy` extra need not be named: it comes at once if the working folder's policy has
rules, and otherwise the command adds it when a policy first needs it.
"""

# Python 3.6 must be able to load this file, to say that it is too old.

import os
import re
import shlex
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

CLONE = Path(__file__).resolve().parent
_COMPILED_EARLY = ("review", "reports", "forges", "matching", "transport")
"""Most of what a review imports. Python compiles the rest on use."""
_COMPILED_FOR_RULES = ("policy", "documents", "config")
_FAILED = "error: forgeonce's libraries could not be installed."
_PROGRAM = """
import subprocess
from forgeonce import cli, extras

extras.installers["policy"] = lambda: subprocess.run({!r}, stdin=subprocess.DEVNULL, stdout=2)
raise SystemExit(cli.run())
"""


def main(folder: Path, extras: "list[str]") -> None:
    python, installed = folder / "bin" / "python", folder / "bin" / "forgeonce"
    if installed.exists() and extras:
        sys.exit(None if add_libraries(folder, extras) else _FAILED)
    venv.create(folder, symlinks=True)
    package = site_packages(folder) / "forgeonce"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(CLONE / "src" / "forgeonce", package, ignore=shutil.ignore_patterns("__pycache__"))
    needed, foreseen = ["core", *extras], "policy" not in extras and has_rules(Path(".forgeonce.yaml"))
    early = _COMPILED_EARLY + (_COMPILED_FOR_RULES if foreseen or "policy" in extras else ())
    with subprocess.Popen([python, "-I", "-m", "compileall", "-q", *early], cwd=package):
        # Not every platform has the extra's wheels, and the run may do without them.
        if not ((foreseen and add_libraries(folder, [*needed, "policy"])) or add_libraries(folder, needed)):
            sys.exit(_FAILED)
    program = _PROGRAM.format([sys.executable, "-I", str(CLONE / "install.py"), str(folder), "policy"])
    # -I keeps a merge request's modules from being imported, from the working folder or by PYTHONPATH.
    installed.write_text(f'#!/bin/sh\nexec {shlex.join([str(python), "-I", "-c", program])} "$@"\n')
    installed.chmod(0o755)


def has_rules(policy: Path) -> bool:
    """Only a guess, to save time. The policy that counts is the target branch's."""
    if policy.is_symlink() or not policy.is_file():
        return False
    return bool(re.search(rb"(?m)^rules:", policy.read_bytes()))


def site_packages(folder: Path) -> Path:
    return folder / "lib/python{}.{}/site-packages".format(*sys.version_info)


def add_libraries(folder: Path, groups: "list[str]") -> bool:
    """With uv where there is one, as it is much the faster. Only pip knows of a mirror in pip's settings."""
    python = folder / "bin" / "python"
    wanted = ["--require-hashes", "--no-deps", "--only-binary=:all:", "--quiet"]
    for name in groups:
        pins = CLONE / "requirements" / f"{name}.txt"
        if not pins.is_file():
            sys.exit(f'error: the extra {name} is not pinned. Use: pip install "{CLONE}[{name}]"')
        wanted += ["--requirement", str(pins)]

    def succeeds(*command: object) -> bool:
        """Away from the checkout, whose files must not configure the installer."""
        env = {**os.environ, "PIP_REQUIRE_VIRTUALENV": "false"}  # pip cannot tell that its target is one.
        return subprocess.run(list(map(str, command)), cwd=python.parent, env=env).returncode == 0

    uv = shutil.which("uv")
    if uv and succeeds(uv, "pip", "install", "--python", python, *wanted):
        return True
    if find_spec("pip"):  # This interpreter's, since giving the folder one of its own takes seconds.
        pip = [sys.executable, "-I", "-m", "pip", "install", "--upgrade", "--target", site_packages(folder)]
    else:
        pip = [python, "-I", "-m", "pip", "install"]
        succeeds(python, "-I", "-m", "ensurepip")
    quietly = ["--disable-pip-version-check", "--root-user-action=ignore", "--no-warn-conflicts"]
    return succeeds(*pip, "--no-user", "--no-compile", *quietly, *wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (nothing else has checked)
        sys.exit(f"error: forgeonce needs Python 3.11 or later, and {sys.executable} is older.")
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), "".join(sys.argv[2:]).replace(",", " ").split())
