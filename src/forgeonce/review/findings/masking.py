"""Findings as they may be published: without the job's secrets. Pure."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from forgeonce.model import Finding
from forgeonce.secrets import Mask

Texts = Mapping[str, Mapping[int, str]]


def masked(findings: Sequence[Finding], mask: Mask, texts: Texts | None = None) -> list[Finding]:
    """A fix is dropped if it, or the lines in `texts` that it would quote, hold a secret."""
    return _blanked(findings, texts or {}, mask, mask.in_names)


def spellings(findings: Sequence[Finding], mask: Mask, texts: Texts) -> list[Sequence[Finding]]:
    """The findings as they would be posted now, and then in each other form in which they may have been.

    The masked text is what identifies a finding, since a digest of a secret could be guessed at. But a
    thread may be from a job that lacked the secret, or from one that masked more.
    """
    widest = _blanked(findings, texts, mask.every_value, mask.every_value)
    if widest == findings:
        return [findings]
    return [masked(findings, mask, texts), findings, widest]


def _blanked(
    findings: Sequence[Finding], texts: Texts, in_text: Callable[[str], str], in_names: Callable[[str], str]
) -> list[Finding]:
    edited = texts.keys() & {finding.path for finding in findings if finding.edits}
    secret = {path for path in edited if in_text(text := "\n".join(texts[path].values())) != text}

    def blank(finding: Finding) -> Finding:
        rule, path, url = finding.rule, finding.path, finding.rule_url
        is_safe = path not in secret and all(in_text(edit.text) == edit.text for edit in finding.edits)
        return replace(
            finding,
            rule=rule and in_names(rule),
            # A path in the diff is public, and is needed to place the thread.
            path=path if path is None or path in texts else in_names(path),
            message=in_text(finding.message),
            rule_url=url if url and in_names(url) == url else None,
            edits=finding.edits if is_safe else (),
        )

    return list(map(blank, findings))
