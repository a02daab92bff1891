"""A plan and its template become one commit, with the same SHA on any machine unless the template varies it.

Nothing of the machine goes in: no clock, user, configuration or attributes. But another tool's template gets
real randomness, and its trusted code may fetch anything; see `earlier_run`. `COMPILER` rises whenever a plan
and files that gave one commit would give another.
"""

import logging
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.forges.adapter.comparing import SUBMODULE
from forgeonce.forges.address import split_repository
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan import Plan, commit_header
from forgeonce.repo.projection import Compilation
from forgeonce.repo.templates import earlier_run, foreign, generating, secret_values, template_files
from forgeonce.repo.templates.ignored import Patterns, is_ignore_file, tracked_in
from forgeonce.repo.templates.rendering import Renderer
from forgeonce.repo.templates.template_files import (
    JINJA,
    SYMLINK,
    FolderTemplate,
    Source,
    Template,
    template_error,
)
from forgeonce.transport.outcomes import Limits

log = logging.getLogger("forgeonce")
COMPILER = 1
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
    """Write the commit to a new bare repository. The template is found from `base`, less `private` files.

    `trusted`: the operator lets the template's own code run.
    """
    git.create_bare(git_dir)
    with template_files.reading(), ExitStack() as stack:
        opened = template_files.opened(plan.template, base, (*private, git_dir), login, limits or Limits())
        template = stack.enter_context(opened)
        # No commit pins the files of a folder, so the recipe covers them.
        unpinned = template.files if isinstance(template, FolderTemplate) else ()
        if manifest := foreign.manifest_among(template.files):
            made = stack.enter_context(generating.generated(template, manifest, plan, trusted=trusted))
            placed = {source.path: source for source in made.files}
            template_files.check_tree(placed)
            # A plan with no `secret_env` may hold a secret, which could be guessed from a digest.
            public = {name: value for name, value in plan.values.items() if name not in made.secrets}
            trailer = earlier_run.trailer(replace(plan, values=public), head, unpinned, made.skipped)
            header = commit_header(plan, head, trailer)
            imported = _import(git_dir, header, placed, lambda source: source.read())
            compilation = replace(imported, skipped=made.skipped, may_vary=True)
        else:
            secret_values.refuse_for_plain_template(plan)
            renderer = stack.enter_context(Renderer(plan.values))
            # A plan of the first release is not repeatable, and keeps its SHA.
            trailer = earlier_run.trailer(plan, head, unpinned) if plan.repeatable else ""
            header = commit_header(plan, head, trailer)
            with _naming_all_missing(template, renderer):
                placed = _place(template.files, renderer, plan.values)
                if isinstance(template, FolderTemplate):
                    placed = _without_ignored(placed, renderer, template.root)
                expecting: dict[str, str] = {}
                compilation = _import(git_dir, header, placed, partial(_content, plan, renderer, expecting))
            _name_unused(plan, renderer.used, expecting)
    return Compiled(compilation, tuple(File(path, source.mode) for path, source in sorted(placed.items())))


@contextmanager
def _naming_all_missing(template: Template, renderer: Renderer) -> Iterator[None]:
    """Rendering stops at the first value that is missing. Add the others to its error."""
    try:
        yield
    except InputError as error:
        if renderer.missing and len(missing := renderer.missing_in(template.files)) > 1:
            raise InputError(error.code, f"{error.detail} Missing in all: {', '.join(missing)}.") from None
        raise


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


def _place(files: list[Source], renderer: Renderer, values: Collection[str]) -> dict[str, Source]:
    """Each file under the path that it gets in the commit."""
    if any(source.is_jinja for source in files):
        renderer.start()
    foreign.check_paths(files, values)
    placed: dict[str, Source] = {}
    for source in files:
        path = renderer.render_path(source)
        if path is not None and (other := placed.setdefault(path, source)) is not source:
            raise template_error(source.path, f"it and {other.path!r} would both become {path!r}")
    template_files.check_tree(placed)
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
        template_files.name_left_out(name)
    return {path: source for path, source in placed.items() if names[path] not in ignored}


def _content(plan: Plan, renderer: Renderer, expecting: dict[str, str], source: Source) -> bytes:
    """`expecting` receives, for each value, the first copied file that has a placeholder for it."""
    content = source.read()
    if source.is_jinja:
        return renderer.render(content, source.path)
    foreign.check_content(source.path, content)
    for value in foreign.expected_values(content, plan.values.keys() - expecting.keys()):
        expecting[value] = source.path
    return content


def _stream(
    header: bytes, placed: dict[str, Source], content_of: Callable[[Source], bytes]
) -> Iterator[bytes]:
    """The input of `git fast-import`, with one file in memory at a time."""
    yield b"commit refs/heads/main\nmark :1\n" + header
    # Plain files go first, while the renderer loads.
    for path, source in sorted(placed.items(), key=lambda item: item[1].is_jinja):
        name = _TO_QUOTE.sub(lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
        content = content_of(source)
        if source.mode == SUBMODULE:
            yield b'M 160000 %s "%s"\n' % (content, name)
        else:
            yield b'M %s inline "%s"\ndata %d\n' % (source.mode.encode(), name, len(content))
            yield content
    yield b'\nget-mark :1\nls :1 ""\ndone\n'


def _import(
    git_dir: Path, header: bytes, placed: dict[str, Source], content_of: Callable[[Source], bytes]
) -> Compilation:
    if not placed:
        raise InputError("bad_template", "The template has no files.")
    env = git.environment(git_dir, {"fastimport.unpackLimit": "0", "core.bigFileThreshold": "1m"})
    # glibc would otherwise return zlib's buffers to the kernel after every file.
    env["MALLOC_TRIM_THRESHOLD_"] = str(2**22)
    with git.running(env, "fast-import", "--quiet", "--done") as process:
        assert process.stdin
        with suppress(BrokenPipeError):  # git has died, and says why below.
            process.stdin.writelines(_stream(header, placed, content_of))
        output, errors = process.communicate()
    if process.returncode:
        raise InputError("bad_template", f"git cannot store the template: {git.complaint(errors)}.")
    commit, _mode, _kind, tree = output.decode().split()  # The answers to `get-mark` and `ls`.
    return Compilation(COMPILER, tree, commit)
