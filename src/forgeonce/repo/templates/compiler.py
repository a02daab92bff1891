"""A plan and its template become one commit, with the same SHA on any machine.

Nothing of the machine goes in: no clock, user, configuration or attributes. `COMPILER` rises whenever the
same plan and files would give another commit.
"""

import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.forges.address import split_repository
from forgeonce.forges.comparing import SUBMODULE
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan import Plan, commit_header
from forgeonce.repo.projection import Compilation
from forgeonce.repo.templates import foreign, sources
from forgeonce.repo.templates.ignored import Patterns, is_ignore_file, tracked_in
from forgeonce.repo.templates.rendering import Renderer
from forgeonce.repo.templates.sources import JINJA, MAX_FILE_BYTES, MAX_FILES, SYMLINK, Source, template_error
from forgeonce.transport.outcomes import Limits

log = logging.getLogger("forgeonce")
COMPILER = 1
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
    trusted: bool = False,
) -> Compiled:
    """Write the commit to a new bare repository. The template is found from `base`, less `private` files."""
    git.create_bare(git_dir)
    try:
        with ExitStack() as stack:
            renderer = stack.enter_context(Renderer(plan.values))
            if isinstance(plan.template, str):
                root = base / plan.template
                placed = _place(sources.folder_sources(root, (*private, git_dir)), renderer, plan.values)
                placed = _without_ignored(placed, renderer, root)
            else:
                fetched = sources.git_sources(plan.template, base, login, limits or Limits())
                placed = _place(stack.enter_context(fetched), renderer, plan.values)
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


def _place(files: Iterable[Source], renderer: Renderer, values: Collection[str]) -> dict[str, Source]:
    """Each file under the path that it gets in the commit."""
    listed = []
    for source in islice(files, MAX_FILES + 1):
        listed.append(source)
        if source.is_jinja:
            renderer.start()
    if len(listed) > MAX_FILES:
        raise InputError("bad_template", f"The template has more than {MAX_FILES} files.")
    listed.sort(key=lambda source: source.path)
    foreign.check_paths(listed, values)
    placed: dict[str, Source] = {}
    for source in listed:
        if (path := renderer.render_path(source)) is not None:
            _check_path(path, source)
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
        path: renderer.render(source.read(), source.path) if source.is_jinja else source.read()
        for path, source in files.items()
    }
    # A .jinja file keeps its suffix here, as it does for a plain .gitignore: somebody meant .env.jinja.
    names = {path: path + JINJA if source.is_jinja else path for path, source in placed.items()}
    tracked = tracked_in(root)
    exempt = [names[path] for path, source in placed.items() if source.path in tracked]
    with Patterns() as patterns:
        patterns.add(contents)
        ignored = patterns.ignored(names.values(), exempt)
    for name in sorted(set(ignored.values())):
        sources.name_left_out(name)
    return {path: source for path, source in placed.items() if names[path] not in ignored}


def _check_path(path: str, source: Source) -> None:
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
    yield b"commit refs/heads/main\nmark :1\n" + commit_header(plan, head)
    # Plain files go first, while the renderer loads.
    for path, source in sorted(placed.items(), key=lambda item: item[1].is_jinja):
        name = _TO_QUOTE.sub(lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
        content = source.read()
        if source.is_jinja:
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
    commit, _mode, _kind, tree = output.decode().split()  # The answers to `get-mark` and `ls`.
    return Compilation(COMPILER, tree, commit)
