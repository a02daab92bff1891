"""What becomes of a template's code when the operator has not trusted it: skipped and named, or refused."""

import re
from collections.abc import Iterable

from forgeonce.repo.templates.tools.job import NeedsTrust, Report

# These come with the libraries, and no template can supply their code.
_SHIPPED = re.compile(
    r"jinja2\.ext\.(?:do|loopcontrols|i18n)|cookiecutter\.extensions\.\w+Extension"
    r"|jinja2_ansible_filters\.AnsibleCoreFiltersExtension"
)
_REWORKS_FILES = re.compile(
    r"\b(?:os\.(?:remove|replace)|shutil\.move|rmtree|unlink|rmdir|removedirs|renames?|write_text)\s*\("
    r"|(?<![\w.-])(?:rm|mv|rmdir|Remove-Item|sed\W+-i)[\s'\"]"
)
_COMMENT = re.compile(r"^\s*#.*", re.M)


def refuse_extensions(names: Iterable[str]) -> None:
    if own := [name for name in names if not _SHIPPED.fullmatch(name)]:
        raise NeedsTrust(f"its files need the Jinja extensions {', '.join(own)}")


def skip(name: str, code: str, report: Report) -> None:
    """Code that prunes or rewrites the files is part of the result. Other code installs, checks or prints.

    Reading the code only guesses which it is. Nothing's safety rests on the guess: the code never runs.
    """
    if _REWORKS_FILES.search(_COMMENT.sub("", code)):
        raise NeedsTrust(f"{name} deletes, moves or rewrites files, which would be wrong without it")
    report.skipped.append(f"{name}, since the template is not trusted")
