"""A plan and its template become one commit, with the same SHA on any machine.

Nothing of the machine goes in: no clock, user, configuration or attributes. `COMPILER` rises whenever the
same plan and files would give another commit.
"""

import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.forges.address import split_repository
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan import Plan, tag_of
from forgeonce.repo.projection import Compilation
from forgeonce.repo.templates import foreign
from forgeonce.repo.templates.ignored import tracked_in
from forgeonce.repo.templates.patterns import is_ignore_file, patterns_of
from forgeonce.repo.templates.rendering import Renderer
from forgeonce.repo.templates.sources import (
    EXECUTABLE,
    MAX_FILE_BYTES,
    MAX_FILES,
    REGULAR,
    SUBMODULE,
    SYMLINK,
    Source,
    folder_sources,
    git_sources,
    name_left_out,
    template_error,
)
from forgeonce.transport.outcomes import Limits

log = logging.getLogger("forgeonce")
COMPILER = 1
_SUFFIX = ".jinja"
# Names that are `.git` on some file system: macOS ignores these code points, Windows these endings.
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_DOT_GIT = re.compile(r"(?:\.git|git~1)[. ]*(?::.*)?", re.I | re.S)
_TO_QUOTE = re.compile(rb'["\\\n]')


class File(Struct, frozen=True):
    path: str
    mode: str


class Compiled(Struct, frozen=True):
    compilation: Compilation
    files: tuple[File, ...]


def compile_plan(
    plan: Plan,
    head: str,
    git_dir: Path,
    *,
    base: Path,
    private: Collection[Path],
    login: git.Login | None = None,
    limits: Limits | None = None,
) -> Compiled:
    """Write the commit to a new bare repository. The template is found from `base`, less `private` files."""
    git.create_bare(git_dir)
    try:
        with (
            Renderer(plan.values) as renderer,
            nullcontext(folder_sources(base / plan.template, (*private, git_dir)))
            if isinstance(plan.template, str)
            else git_sources(plan.template, base, login, limits or Limits()) as sources,
        ):
            placed = _place(sources, renderer, plan.values)
            if isinstance(plan.template, str):
                placed = _without_ignored(placed, renderer, base / plan.template)
            if not placed:
                raise InputError("bad_template", "The template has no files.")
            expecting: dict[str, str] = {}
            compilation = _import(git_dir, _stream(plan, head, placed, renderer, expecting))
            _name_unused(plan, renderer.used, expecting)
    except (OSError, ValueError) as error:
        raise InputError("bad_template", f"Cannot read the template: {error}.") from None
    return Compiled(compilation, tuple(File(path, source.mode) for path, source in sorted(placed.items())))


def _name_unused(plan: Plan, used: set[str], expecting: dict[str, str]) -> None:
    """`init` gives every plan the repository's name, so that one may be idle unless a file expects it."""
    repository = split_repository(plan.repository, allow_http=True)[1][-1]
    for name in sorted(plan.values.keys() - used):
        if path := expecting.get(name):
            log.warning(
                "%r has a placeholder, but only .jinja files are rendered. Nothing uses the value %r.",
                path,
                name,
            )
        elif (name, plan.values[name]) != ("name", repository):
            log.warning("Nothing uses the value %r. Only paths and .jinja files are rendered.", name)


def _is_jinja(source: Source) -> bool:
    return source.path.endswith(_SUFFIX) and source.mode in (REGULAR, EXECUTABLE)


def _place(sources: Iterable[Source], renderer: Renderer, values: Collection[str]) -> dict[str, Source]:
    """Each file under the path that it gets in the commit."""
    listed = []
    for source in islice(sources, MAX_FILES + 1):
        listed.append(source)
        if _is_jinja(source):
            renderer.start()
    if len(listed) > MAX_FILES:
        raise InputError("bad_template", f"The template has more than {MAX_FILES} files.")
    listed.sort(key=lambda source: source.path)
    foreign.check_paths(listed, values)
    names: dict[str, str] = {}
    placed: dict[str, Source] = {}
    for source in listed:
        parts = []
        for name in (source.path.removesuffix(_SUFFIX) if _is_jinja(source) else source.path).split("/"):
            if name not in names:
                plain = "{{" not in name and "{%" not in name
                names[name] = name if plain else os.fsdecode(renderer.render(os.fsencode(name), source.path))
            if not names[name] and "{%" in name:  # A condition in the name leaves the file out.
                break
            parts.append(names[name])
        else:
            _check(path := "/".join(parts), source)
            if (other := placed.setdefault(path, source)) is not source:
                raise template_error(source.path, f"it and {other.path!r} would both become {path!r}")
    for path, source in placed.items():
        while path := path.rpartition("/")[0]:
            if path in placed:
                raise template_error(source.path, f"its folder {path!r} is also a file")
    return placed


def _without_ignored(placed: dict[str, Source], renderer: Renderer, root: Path) -> dict[str, Source]:
    """Apply the ignore files that git could not see, since only rendering gives them their name."""
    files = {
        path: source for path, source in placed.items() if is_ignore_file(path) and source.mode != SYMLINK
    }
    if all(is_ignore_file(source.path) for source in files.values()):
        return placed
    contents = {
        path: renderer.render(source.read(), source.path) if _is_jinja(source) else source.read()
        for path, source in files.items()
    }
    # A .jinja file keeps its suffix here, as it does for a plain .gitignore: somebody meant .env.jinja.
    names = {path: path + _SUFFIX if _is_jinja(source) else path for path, source in placed.items()}
    tracked = tracked_in(root)
    exempt = [names[path] for path, source in placed.items() if source.path in tracked]
    with patterns_of(contents) as patterns:
        ignored = patterns.ignored(names.values(), exempt)
    for name in sorted(set(ignored.values())):
        name_left_out(name)
    return {path: source for path, source in placed.items() if names[path] not in ignored}


def _check(path: str, source: Source) -> None:
    names = re.split(r"[/\\]", _INVISIBLE.sub("", path))
    if "\0" in path or not {"", ".", ".."}.isdisjoint(names):
        raise template_error(source.path, f"its path {path!r} leaves the tree or has an empty name")
    if any(map(_DOT_GIT.fullmatch, names)):
        raise template_error(source.path, f"its path {path!r} enters .git")
    if source.mode == SYMLINK and names[-1].lower() == ".gitmodules":
        raise template_error(source.path, "git refuses a symlink of that name")
    if source.size > MAX_FILE_BYTES:
        raise template_error(source.path, f"it has more than {MAX_FILE_BYTES} bytes")


def _stream(
    plan: Plan, head: str, placed: dict[str, Source], renderer: Renderer, expecting: dict[str, str]
) -> Iterator[bytes]:
    """The input of `git fast-import`, with one file in memory at a time.

    `expecting` receives, for each value, the first copied file that has a placeholder for it.
    """
    message = f"Initial commit\n\nForgeonce-Tag: {tag_of(plan.project, head)}\n"
    yield (
        "commit refs/heads/main\nmark :1\n"
        f"committer forgeonce <forgeonce@forgeonce.invalid> {plan.born} +0000\n"
        f"data {len(message)}\n{message}"
    ).encode()
    # Plain files go first, while the renderer loads.
    for path, source in sorted(placed.items(), key=lambda item: _is_jinja(item[1])):
        name = _TO_QUOTE.sub(lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
        content = source.read()
        if _is_jinja(source):
            content = renderer.render(content, source.path)
        else:
            foreign.check_content(source.path, content)
            for value in foreign.expected_values(content, plan.values.keys() - expecting.keys()):
                expecting[value] = source.path
        if source.mode == SUBMODULE:
            yield b'M 160000 %s "%s"\n' % (content, name)
        else:
            yield b'M %s inline "%s"\ndata %d\n' % (source.mode.encode(), name, len(content))
            yield content
    yield b'\nget-mark :1\nls :1 ""\ndone\n'


def _import(git_dir: Path, stream: Iterable[bytes]) -> Compilation:
    env = git.environment(git_dir, {"fastimport.unpackLimit": "0", "core.bigFileThreshold": "1m"})
    # glibc would otherwise return zlib's buffers to the kernel after every file.
    env["MALLOC_TRIM_THRESHOLD_"] = str(2**22)
    with git.running(env, "fast-import", "--quiet", "--done") as process:
        assert process.stdin
        with suppress(BrokenPipeError):  # git has died, and says why below.
            process.stdin.writelines(stream)
        output, errors = process.communicate()
    if process.returncode:
        raise InputError("bad_template", f"git cannot store the template: {git.complaint(errors)}.")
    commit, _, _, tree = output.decode().split()
    return Compilation(COMPILER, tree, commit)
