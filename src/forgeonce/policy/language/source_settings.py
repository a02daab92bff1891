"""The keys under `reports` that say how a linter is run and read. `forgeonce.config` acts on them."""
# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from forgeonce.documents.shape import Problem, Section, line_of
from forgeonce.documents.tree import Node
from forgeonce.model import Severity
from forgeonce.policy.language.globs import BadGlob, path_matcher

Text = Annotated[str, Meta(min_length=1, max_length=4096)]


class Ignore(Section, frozen=True):
    """Findings to mute: those in any of these paths, and those of any of these rules."""

    paths: Annotated[list[Text], Meta(description="Globs, from the repository's root.")] = []
    rules: Annotated[list[Text], Meta(description="Names of rules. * matches any text.")] = []


class SourceSettings(Section, frozen=True, kw_only=True):
    run: Annotated[Text | None, Meta(description="The command for `check` and `review --run`.")] = None
    paths: Annotated[
        list[Text], Meta(min_length=1, description="Globs. The linter is needed only if one has changed.")
    ] = []
    ignore: Ignore = Ignore()
    severity: Annotated[
        dict[Text, Severity], Meta(description="By rule. * matches any text, and the closest name wins.")
    ] = {}
    default_severity: Annotated[Severity | None, Meta(description="For findings that state none.")] = None
    format: Annotated[Text | None, Meta(description="As --format. Left out: told from the content.")] = None
    efm: Annotated[Text | list[Text], Meta(description="As --efm: one Vim errorformat, or a list.")] = []
    root: Annotated[Text | None, Meta(description="The folder that the report's paths are based on.")] = None

    @property
    def patterns(self) -> list[str]:
        return [self.efm] if isinstance(self.efm, str) else self.efm

    @property
    def has_settings(self) -> bool:
        plain = SourceSettings()
        return any(getattr(self, key) != getattr(plain, key) for key in plain.__struct_fields__)

    def is_needed_for(self, changed: Collection[str] | None) -> bool:
        """`changed` has the paths on both sides of a change, and is null if they are not all known."""
        return not self.paths or changed is None or any(map(among(self.paths), changed))


def among(globs: Sequence[str]) -> Callable[[str], bool]:
    """As `path_matcher`, but a folder's plain name, such as `vendor`, also stands for the files in it."""
    names = (glob for glob in globs if "*" not in glob.rpartition("/")[2])
    return path_matcher([*globs, *(f"{name}/**" for name in names)])


def settings_problems(source: str, settings: SourceSettings, root: Node) -> Iterator[Problem]:
    """What is wrong with settings that have the right shape. `root` is the whole file."""

    def problem(message: str, *keys: str) -> Problem:
        return Problem(line_of(root, "reports", source, *keys), f"{keys[-1]}: {message}")

    for keys, globs in ((["paths"], settings.paths), (["ignore", "paths"], settings.ignore.paths)):
        try:
            among(globs)
        except BadGlob as error:
            yield problem(str(error), *keys)
    for key, text in (("run", settings.run), ("root", settings.root)):
        if text is not None and (not text.strip() or "\0" in text):
            yield problem("is blank, or holds NUL", key)
    if settings.run and not (source.strip() and source.isprintable()):
        yield problem("the linter's name is blank, or cannot be printed", "run")
    if settings.format and settings.efm:
        yield problem("efm describes the format, so leave this out", "format")
