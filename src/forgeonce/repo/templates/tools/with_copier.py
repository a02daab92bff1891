"""Fills in a Copier template, with Copier.

Its public function would clone the template itself, stop at the first missing answer, and know only all or
nothing of trust. So this drives its `Worker`, which is why the extra holds Copier to one minor version.
"""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn
from urllib.parse import urlsplit

from copier import Phase, _main
from copier._settings import SettingsModel
from copier._template import Template
from copier._tools import cast_to_bool, scantree
from copier._types import MISSING
from copier._user_data import AnswersMap, Question

from forgeonce.repo.templates.tools import untrusted
from forgeonce.repo.templates.tools.exchange import Job, NeedsTrust, Report, Wanted, as_text

_FILTERS_THAT_SEE_THE_MACHINE = ("fileglob", "realpath", "expanduser")
_SCRIPT = re.compile(r"[\w-]{1,100}\.(?:py|sh)\b")


class _Worker(_main.Worker):
    def _check_unsafe(self, mode: object) -> None:
        """`generate` has decided what may run."""

    def _sync_git_index_executable_bit(self, dst_relpath: object, src_mode: int) -> None:
        """The output is no checkout."""


def generate(job: Job, report: Report) -> None:
    # Of two files that get one name the last wins, so the order must not be the disk's.
    vars(_main)["scantree"] = _in_order
    project = job.output / urlsplit(job.repository).path.strip("/").rpartition("/")[2].removesuffix(".git")
    worker = _Worker(
        src_path=job.origin.url,
        dst_path=project,
        settings=SettingsModel(),
        defaults=True,
        quiet=True,
        overwrite=True,
        cleanup_on_error=False,
        unsafe=job.trusted,
        skip_tasks=not job.trusted,
    )
    # Fill the cached properties by which Copier would clone the template and ask git about it.
    template = vars(worker)["template"] = Template(url=job.origin.url)
    vars(template).update(
        local_abspath=job.root, vcs=None, commit=job.origin.version, commit_hash=job.origin.commit
    )
    report.secret_questions = sorted(template.secret_questions)
    report.secrets = sorted(job.values.keys() & template.secret_questions)
    if not job.trusted:
        untrusted.refuse_extensions(template.jinja_extensions)
        worker.jinja_env.filters.update(dict.fromkeys(_FILTERS_THAT_SEE_THE_MACHINE, _refuse_filter))
    with Phase.use(Phase.PROMPT):
        worker.data = _checked(worker, job.values, report)
    report.unused = sorted(job.values.keys() - template.questions_data.keys())
    if report.wanted or job.only_check:
        return
    worker.run_copy()
    if not job.trusted:
        untrusted.skip(_tasks(worker), project, report)
    if not (project / worker.answers_relpath).is_file():
        report.warnings.append("The template writes no answers file, so `copier update` will not work")
    elif not job.origin.version:
        report.warnings.append(
            "`copier update` will not work, since the template is not the whole of a git commit"
        )
    report.project = str(project)


def _in_order(path: str, follow_symlinks: bool) -> Iterator[os.DirEntry[str]]:
    return iter(sorted(scantree(path, follow_symlinks), key=lambda entry: entry.path))


def _refuse_filter(*_: object) -> NoReturn:
    raise NeedsTrust(f"it looks at this machine's files, with {' or '.join(_FILTERS_THAT_SEE_THE_MACHINE)}")


def _checked(worker: _Worker, values: dict[str, Any], report: Report) -> dict[str, Any]:
    """Go through the questions as Copier will, and note every one that would stop it. Gives its data."""
    data = dict(values)
    answers = worker.answers = AnswersMap(
        init=data, metadata=worker.template.metadata, external=worker._external_data()
    )
    for name, details in worker.template.questions_data.items():
        wanted = partial(Wanted, name, secret=name in worker.template.secret_questions)
        question = Question(
            answers=answers,
            context=worker._render_context(),
            jinja_env=worker.jinja_env,
            var_name=name,
            **details,
        )
        try:
            if name in data and question.get_type_name() == "str":
                data[name] = as_text(data[name])
            answer = question.get_default()  # The given value if there is one, parsed.
            if name in data:  # `get_default` does not validate a secret, nor where `when` is false.
                question.validate_answer(answer)
            if answer is not MISSING:
                answers.user[name] = answer
            elif question.get_when() and question.get_ask():
                report.wanted.append(wanted(_help(question)))
        except NeedsTrust:
            raise
        except Exception as error:
            _, from_validator, refusal = str(error).rpartition(f"'{name}': ")
            follows_from_another = report.wanted and "{" in str(details.get("default"))
            if name in data:
                if question.secret and not from_validator:  # A parser may quote a part of the answer.
                    refusal = ""
                report.wanted.append(wanted(refusal=refusal or "it has the wrong type"))
            elif not follows_from_another:
                report.wanted.append(wanted(f"its default will not do: {refusal}"))
    return data


def _help(question: Question) -> str:
    choices = [str(choice.value) for choice in question._formatted_choices if not choice.disabled]
    parts = (question.render_value(question.help).strip(), choices and f"one of {', '.join(choices)}")
    return "; ".join(part for part in parts if part)


def _tasks(worker: _Worker) -> Iterator[untrusted.Script]:
    """Those whose condition holds."""
    context = {"_stage": "task", "_copier_operation": "copy"}
    for task in worker.template.tasks:
        if cast_to_bool(worker._render_value(task.condition, context)):
            command = task.cmd if isinstance(task.cmd, str) else " ".join(map(str, task.cmd))
            # A task often only starts a script of the template's.
            root = worker.template.local_abspath
            scripts = [path for name in _SCRIPT.findall(command) for path in root.rglob(name)]
            code = [script.read_text(errors="replace") for script in scripts if script.is_file()]
            rendered = worker._render_string(command, context)
            yield untrusted.Script(f"the task `{command[:200]}`", "\n".join([rendered, *code]))
