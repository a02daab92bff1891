"""Asks git which files of a folder are its owner's, such as `.env`, and so no part of a template."""

import os
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from forgeonce.errors import InputError
from forgeonce.repo import git
from forgeonce.repo.plan import STATE_FOLDER

_NO_MONITOR = ("-c", "core.fsmonitor=false")  # A checkout's configuration could name any program for it.


def ignored_in(root: Path, unused: Collection[Path]) -> set[Path]:
    """The files and whole folders that git ignores and does not track. `unused` ones are left out anyway."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    # A folder that the checkout ignores as a whole, such as a build's output, is no part of it.
    if top is None or _ignored_whole(git.environment(top / ".git"), top, root):
        return _in_plain_folder(root, unused)
    env = git.user_environment(top / ".git")
    if _ignored_whole(env, top, root):
        raise InputError(
            "bad_template",
            f"Your global git ignore matches all of the template {root}. Track its files with "
            "`git add --force`, or move it.",
        )
    return _listed(env | {"GIT_WORK_TREE": str(top)}, root)


def _ignored_whole(env: dict[str, str], top: Path, root: Path) -> bool:
    question = (*_NO_MONITOR, "check-ignore", "--quiet", "--", str(root))
    return top != root and not git.run(env | {"GIT_WORK_TREE": str(top)}, *question, cwd=top).returncode


def _in_plain_folder(root: Path, unused: Collection[Path]) -> set[Path]:
    """Its own `.gitignore` files decide, since they go with it to another machine.

    With no index to say what belongs, a file that only this machine ignores may be a secret or may be needed.
    """
    with TemporaryDirectory(prefix="forgeonce-") as scratch:
        git.create_bare(git_dir := Path(scratch))
        work_tree = {"GIT_WORK_TREE": str(root)}
        own = _listed(git.environment(git_dir) | work_tree, root)
        here = _listed(git.user_environment(git_dir) | work_tree, root)
    # git also lists a folder in which everything is ignored. Its files say more.
    folders = {folder for path in here for folder in path.parents}
    settled = {*own, *unused}
    disputed = sorted(
        path.relative_to(root).as_posix()
        for path in here - folders
        if settled.isdisjoint((path, *path.parents)) and STATE_FOLDER not in path.relative_to(root).parts
    )
    if disputed:
        names = ", ".join(map(repr, disputed[:10])) + (" and more" if disputed[10:] else "")
        raise InputError(
            "bad_template",
            f"Your global git ignore matches {names} in the template, which another machine would publish. "
            f"Delete each, or settle it in {root / '.gitignore'}: NAME leaves it out, and !NAME includes it.",
        )
    return own


def _listed(env: dict[str, str], root: Path) -> set[Path]:
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    done = git.run(env, *_NO_MONITOR, *listing, cwd=root)
    if done.returncode:
        raise InputError("bad_template", f"git cannot say what {root} ignores: {git.complaint(done.stderr)}.")
    return {root / os.fsdecode(path) for path in done.stdout.split(b"\0")[:-1]}
