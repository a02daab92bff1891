"""Each source's settings, from the organisation's file and the repository's. Pure.

A source that the organisation lists is one that it requires. It is run, read and muted as the organisation
says, and all that a repository can do is to raise a severity.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache

from msgspec.structs import replace

from forgeonce.model import SEVERITIES, Finding, Severity, level_of
from forgeonce.policy.language.policy_file import ReportSpec
from forgeonce.policy.language.rules import effects_of, names
from forgeonce.policy.language.source_settings import among
from forgeonce.policy.policies import POLICY_PATH, Policies

_ONLY_THE_ORGANISATIONS = ("run", "paths", "ignore", "format", "efm", "root")
_UNSET = ReportSpec()


class Sources:
    """The entries under `reports`, in both layers."""

    def __init__(self, required: Mapping[str, ReportSpec], own: Mapping[str, ReportSpec]) -> None:
        self._required, self._own = required, own
        # A report may hold a million findings, on few files and fewer rules.
        self.settings = cache(self._settings)
        self.mutes_path = cache(self._mutes_path)
        self._mutes_rule = cache(self._mutes_rule_of)
        self._severity = cache(self._severity_of)

    @classmethod
    def of(cls, policies: Policies) -> "Sources":
        layers = [layer.spec.reports for layer in policies.layers]
        required = layers.pop(0) if policies.has_shared else {}
        return cls(required, layers[0] if layers else {})

    def commands(
        self, changed: Collection[str] | None, anyway: Callable[[str], bool] = lambda _: False
    ) -> dict[str, str]:
        """By source, the commands that a change of these paths needs, and those that are wanted `anyway`."""
        own = {name: entry for name, entry in self._own.items() if not _entry(self._required, name)}
        return {
            source: entry.run
            for source, entry in {**self._required, **own}.items()
            if entry.run and (entry.is_needed_for(changed) or anyway(source))
        }

    def applied(self, finding: Finding) -> Finding | None:
        """The finding at its configured severity, or null if it is muted."""
        source, rule = finding.source, finding.rule
        if self._mutes_rule(source, rule) or (finding.path and self.mutes_path(source, finding.path)):
            return None
        severity = self._severity(source, rule, finding.severity)
        return finding if severity == finding.severity else replace(finding, severity=severity)

    def warnings(self) -> Iterator[str]:
        """One for each entry of the repository's that says something in vain."""
        for source, own in self._own.items():
            required = _entry(self._required, source)
            keys = _ONLY_THE_ORGANISATIONS if required else ()
            given = (key for key in keys if getattr(own, key) != getattr(_UNSET, key))
            if unused := ", ".join(key for key in given if getattr(own, key) != getattr(required, key)):
                yield f"The organisation requires {source}, so {POLICY_PATH} cannot set its {unused}."

    def _settings(self, source: str) -> ReportSpec:
        return _entry(self._required, source) or _entry(self._own, source) or _UNSET

    def _mutes_path(self, source: str, path: str) -> bool:
        return among(self.settings(source).ignore.paths)(path)

    def _mutes_rule_of(self, source: str, rule: str | None) -> bool:
        return any(_is_rule(rule, pattern) for pattern in self.settings(source).ignore.rules)

    def _severity_of(self, source: str, rule: str | None, stated: Severity | None) -> Severity | None:
        required, own = _entry(self._required, source), _entry(self._own, source)
        least = _graded(required, rule, stated)
        wanted = _graded(own, rule, least)
        return wanted if not required or self._is_stricter(source, wanted, least) else least

    def _is_stricter(self, source: str, wanted: Severity | None, least: Severity | None) -> bool:
        """A higher severity is not, if the organisation gives it an effect that is easier to get past."""
        higher, lower = level_of(wanted), level_of(least)
        effects = [effects_of(entry) for name, entry in self._required.items() if names(name, source)]
        return SEVERITIES.index(higher) > SEVERITIES.index(lower) and all(
            of[lower] in ("comment", of[higher]) or of[higher] == "block" for of in effects
        )


def _entry(entries: Mapping[str, ReportSpec], source: str) -> ReportSpec | None:
    """Where several name the source, as `ruff` and `ruff format` may, the one that is closest to it."""
    fitting = (name for name in entries if names(name, source))
    closest = max(fitting, key=lambda name: (len(name), name == source), default=None)
    return None if closest is None else entries[closest]


def _graded(entry: ReportSpec | None, rule: str | None, stated: Severity | None) -> Severity | None:
    if entry is None:
        return stated
    fitting = (pattern for pattern in entry.severity if _is_rule(rule, pattern))
    closest = max(fitting, key=lambda text: (text == rule, len(text.replace("*", ""))), default=None)
    return entry.severity[closest] if closest else stated or entry.default_severity


def _is_rule(rule: str | None, pattern: str) -> bool:
    """A finding with no rule fits only `*`."""
    return pattern == rule or fnmatchcase(rule or "", pattern)
