"""What becomes of a template's code when the operator has not trusted it: skipped and named, or refused."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct

from forgeonce.repo.templates.tools.exchange import NeedsTrust, Report

# These come with the libraries, and no template can supply their code.
_SHIPPED = re.compile(
    r"jinja2\.ext\.(?:do|loopcontrols|i18n)|cookiecutter\.extensions\.\w+Extension"
    r"|jinja2_ansible_filters\.AnsibleCoreFiltersExtension"
)
_DELETES_MOVES_OR_EDITS = re.compile(
    r"\b(?:os\.(?:remove|replace)|shutil\.move|rmtree|unlink|rmdir|removedirs|renames?|write_text)\s*\("
    r"|(?<![\w.])(?:remove|move)\("
    r"|(?<![\w.-])(?:rm|mv|rmdir|Remove-Item|-delete|(?:sed|perl)(?:\W+-\w+)*\W+-p?i[\w.]*)(?:[\s'\"]|$)"
)
_ARGUMENTS = r"(?:[^()\n]|\([^()\n]*\))*?"
_MAY_WRITE = re.compile(rf"""\bopen\({_ARGUMENTS}['"](?:[wa][bt+]*|rb?\+b?)['"]|write_bytes|chmod""")
_LISTS_FILES = re.compile(r"\b(?:walk|r?glob|iterdir|listdir)\(")
_REDIRECTED_TO = re.compile(r"""(?:>|\btee(?: -a)?) *['"]?([\w./-]+)""")
_COMMENT = re.compile(r"^\s*#.*", re.M)


class Script(Struct, frozen=True):
    """A hook or a task, with its Jinja rendered."""

    name: str
    code: str


def refuse_extensions(names: Iterable[str]) -> None:
    if own := [name for name in names if not _SHIPPED.fullmatch(name)]:
        raise NeedsTrust(f"its files need the Jinja extensions {', '.join(own)}")


def skip(scripts: Iterable[Script], project: Path, report: Report) -> None:
    """Name each hook or task as not run, unless the generated `project` would be wrong without it."""
    files = [path.relative_to(project).as_posix() for path in project.rglob("*") if not path.is_dir()]
    for script in scripts:
        if reworks(script.code, files):
            raise NeedsTrust(
                f"{script.name} deletes, moves or rewrites files, which would be wrong without it"
            )
        report.skipped.append(f"{script.name}, since the template is not trusted")


def reworks(code: str, files: Collection[str]) -> bool:
    """Code that prunes or rewrites the files is part of the result. Other code installs, checks or prints.

    Reading the code only guesses which it is. Nothing's safety rests on the guess: the code never runs.
    """
    code = _COMMENT.sub("", code)
    if _DELETES_MOVES_OR_EDITS.search(code):
        return True
    targets = _REDIRECTED_TO.findall(code)
    if _MAY_WRITE.search(code):
        if _LISTS_FILES.search(code):
            return True
        targets += re.findall(r"[\w./-]+", code)  # Which file it writes cannot be told, so any that it names.
    names = {*files, *(Path(file).name for file in files)}
    return any(target.removeprefix("./") in names for target in targets)
