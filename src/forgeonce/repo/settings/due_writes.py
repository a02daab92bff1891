"""From the wanted settings and those that a forge shows, the writes between them and the report. Pure.

Only the fields that the plan asks for are compared, and nothing that it does not name is taken away. The one
thing that is removed is a twin: a later copy of a wanted label or webhook, as a late write or a race leaves.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.repo_settings import AtLeast, Change, Kind, Role, Setting
from forgeonce.repo.projection import Problem, SettingReport, SettingsReport, SettingState
from forgeonce.repo.settings.wanted import public_name
from forgeonce.text import one_line
from forgeonce.transport.outcomes import Outcome, Write

KINDS: tuple[Kind, ...] = get_args(Kind)
MAY_HAVE_TWINS = ("label", "webhook")
Shown = Mapping[Kind, Sequence[Setting] | ForgeonceError]
"""What the last read of each kind gave."""


class Gap(Struct, frozen=True):
    """How the forge departs from one wanted setting. With no changes, it has that setting."""

    setting: Setting
    changes: tuple[Change, ...] = ()
    detail: str = ""
    unread: ForgeonceError | None = None


def in_order(settings: Iterable[Setting]) -> list[Setting]:
    return sorted(settings, key=lambda setting: KINDS.index(setting.kind))


def title(setting: Setting | SettingReport) -> str:
    return f"{setting.kind} {public_name(setting.kind, setting.name)}".rstrip()


def key_of(change: Change) -> str:
    """The same for a write that would be a repetition."""
    return f"{change.action} {change.id} {change.setting.kind} {change.setting.name}"


def compare(wanted: Sequence[Setting], shown: Shown) -> list[Gap]:
    by_name: dict[str, list[Setting]] = {}
    for rows in shown.values():
        for row in () if isinstance(rows, ForgeonceError) else sorted(rows, key=lambda row: row.id):
            by_name.setdefault(row.identity, []).append(row)
    gaps = []
    for setting in wanted:
        if isinstance(read := shown[setting.kind], ForgeonceError):
            gaps.append(Gap(setting, detail=read.detail, unread=read))
        else:
            gaps.append(_gap(setting, by_name.get(setting.identity, [])))
    return gaps


def _gap(setting: Setting, found: Sequence[Setting]) -> Gap:
    if not found:
        return Gap(setting, (Change("create", setting, _merged(setting.value, {})),), "It is missing.")
    meeting = [row for row in found if not any(_differences(setting, row))]
    if not meeting:
        change = Change("update", setting, _merged(setting.value, found[0].value), found[0])
        return Gap(setting, (change,), f"{'; '.join(_differences(setting, found[0]))}.")
    first, *later = meeting
    twins = [row for row in later if setting.kind in MAY_HAVE_TWINS and _is_copy(row, first)]
    if twins:
        changes = tuple(Change("remove", setting, {}, twin) for twin in twins)
        return Gap(setting, changes, f"It is there {len(twins) + 1} times.")
    return Gap(setting, detail=first.note or setting.note)


def _is_copy(one: Setting, other: Setting) -> bool:
    """One that differs in anything but its id is somebody's own work."""

    def content(row: Setting) -> dict[str, Any]:
        return {k: sorted(v) if isinstance(v, list) else v for k, v in row.value.items() if k != "id"}

    return one.id != other.id and content(one) == content(other)


def _differences(setting: Setting, found: Setting) -> Iterator[str]:
    for field, asked in setting.value.items():
        has = found.value.get(field)
        if isinstance(asked, frozenset):
            if lacking := asked.difference(has or ()):
                yield f"{field} lacks {', '.join(sorted(lacking))}"
        elif isinstance(asked, Role):
            if has is None or has < asked:
                yield f"{field} is {has or 'another'}, not {asked}"
        elif isinstance(asked, AtLeast):
            if has is None or has < asked:
                yield f"{field} is {_text(has)}, not at least {asked}"
        elif has != asked and setting.kind == "variable":  # Somebody may have put a secret there.
            yield "It has another value"
        elif has != asked:
            yield f"{field} is {_text(has)}, not {_text(asked)}"


def _text(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "unset", True: "on", False: "off"}[value]
    return one_line(repr(value))


def _merged(wanted: Mapping[str, Any], found: Mapping[str, Any]) -> dict[str, Any]:
    """What to write. It takes nothing away: a list keeps what is there, and a count is never lowered."""
    value = dict(wanted)
    for field, asked in wanted.items():
        if isinstance(asked, frozenset):
            value[field] = sorted(asked.union(found.get(field) or ()))
        elif isinstance(asked, AtLeast):
            value[field] = max(int(asked), found.get(field) or 0)
    return value


def unchecked(wanted: Sequence[Setting]) -> SettingsReport | None:
    """The report with which a publication begins. A plan with no settings has none."""
    items = tuple(SettingReport(each.kind, public_name(each.kind, each.name), "unchecked") for each in wanted)
    return SettingsReport("pending", items) if items else None


class Ending(Struct, frozen=True):
    report: SettingsReport
    problem: Problem | None


def conclude(
    gaps: Sequence[Gap], sent: Mapping[str, Write[object]], *, in_use: bool, error: ForgeonceError | None
) -> Ending:
    """What a run leaves.

    `sent` has its writes by `key_of`. `in_use`: people have pushed, so none was due. `error` cut it short.
    """
    items = tuple(_item(gap, sent) for gap in gaps)
    left = [item for item in items if item.state != "verified"]
    if not left:
        return Ending(SettingsReport("verified", items), None)
    listing = "".join(f"\n  {title(item)}: {item.detail}" for item in left)
    count, states = f"{len(left)} of its {len(items)} settings", {item.state for item in left}
    if in_use and "unchecked" not in states:
        detail = f"People have pushed to the repository, so nothing was written. It departs from {count}:"
        return Ending(SettingsReport("differs", items), Problem("settings_differ", detail + listing))
    if error:
        problem = replace(Problem.of(error), detail=f"{error.detail} That leaves {count}:{listing}")
    elif states == {"refused"}:
        detail = f"The repository is published, without {count}. Mend the cause, then publish again:"
        problem = Problem("settings_rejected", detail + listing)
    else:
        detail = f"The repository is published, with {count} left. Publish again:"
        problem = Problem("settings_unverified", detail + listing, retryable=True)
    return Ending(SettingsReport("incomplete", items), problem)


def _item(gap: Gap, sent: Mapping[str, Write[object]]) -> SettingReport:
    """A rejection with a cause (too early, or done already) is no refusal: a rerun may get past it."""
    write = next((sent[key] for change in gap.changes if (key := key_of(change)) in sent), None)
    state: SettingState
    detail = gap.detail
    if gap.unread:
        state = "unchecked" if isinstance(gap.unread, UnverifiedError) else "refused"
    elif not gap.changes:
        state = "verified"
    elif write and write.outcome is Outcome.REJECTED and not write.cause:
        state, detail = "refused", write.detail
    elif write and write.outcome in (Outcome.UNKNOWN, Outcome.APPLIED):
        state, detail = "unknown", f"{write.detail or 'The forge accepted it.'} A read then showed: {detail}"
    else:
        state = "missing" if gap.changes[0].action == "create" else "differs"
        detail = f"{detail} {write.detail}" if write else detail
    return SettingReport(gap.setting.kind, public_name(gap.setting.kind, gap.setting.name), state, detail)
