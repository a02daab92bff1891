"""`forgeonce policy`: working on a policy with no forge."""

from pathlib import Path

import click

from forgeonce.cli.common import fact_option, json_option, print_json, print_warnings, show_progress
from forgeonce.documents.shape import InvalidFile
from forgeonce.errors import InputError
from forgeonce.forges.registry import KINDS
from forgeonce.policy.decide import place
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.load import POLICY_PATH, PolicyFiles
from forgeonce.policy.offline.cases import run_cases
from forgeonce.policy.offline.clone import Branch
from forgeonce.policy.offline.explain import explain
from forgeonce.policy.offline.local_evidence import LocalFacts, local_evidence, local_policies, read_local
from forgeonce.policy.offline.replay import replay
from forgeonce.text import counted

_FILE = click.Path(path_type=Path)
_shared_option = click.option(
    "--policy-from", "shared", type=_FILE, metavar="FILE", help="A local copy of the organisation's policy."
)
_team_option = click.option(
    "--team", "teams", multiple=True, metavar="OWNER/TEAM", help="For mr.teams. Repeatable."
)
_label_option = click.option("--label", "labels", multiple=True, help="For mr.labels. Repeatable.")
_forge_option = click.option("--forge", type=click.Choice(KINDS), help="Whose syntax CODEOWNERS is in.")


@click.group("policy")
def command() -> None:
    """Check, test, explain and replay a policy locally."""


@command.command("check", short_help="Report a policy's errors by line.")
@click.argument("file", type=_FILE, default=POLICY_PATH)
@_shared_option
@json_option
def check(file: Path, shared: Path | None, as_json: bool) -> None:
    """Report a policy's errors by line, and obligations that no rule proves.

    FILE is .forgeonce.yaml by default.
    """
    policies = local_policies(file, shared)
    for path, layer in zip([shared, file] if shared else [file], policies.layers, strict=True):
        if layer.unproved:
            raise InvalidFile(str(path), list(layer.unproved))
    rules = [rule.name for rule in policies.rules]
    obligations, approves = policies.obligations, policies.can_approve
    from_job = sorted({fact.name for rule in policies.rules for fact in rule.facts if fact.spec.job})
    if as_json:
        found = {"file": str(file), "rules": rules, "obligations": obligations, "can_approve": approves}
        print_json({**found, "job_facts": from_job} if from_job else found)
        return
    needs = f"Approval needs: {', '.join(obligations)}." if approves else "It never approves."
    click.echo(f"{file} is valid, with {counted(len(rules), 'rule')}. {needs}")
    if from_job:
        click.echo(f"The job must pass --fact for: {', '.join(from_job)}.")


@command.command("test")
@click.argument("files", metavar="[CASES]...", type=_FILE, nargs=-1)
@fact_option
@json_option
def test(files: tuple[Path, ...], facts: dict[str, str], as_json: bool) -> int:
    """Run cases of base, head and expected decision.

    CASES is .forgeonce.cases.yaml by default. Exits with 1 if a case fails.
    """
    results = [
        result for file in files or [Path(".forgeonce.cases.yaml")] for result in run_cases(file, facts)
    ]
    failed = [result for result in results if not result.passed]
    if as_json:
        print_json({"passed": len(results) - len(failed), "failed": len(failed), "cases": results})
        return bool(failed)
    for result in results:
        if result.passed:
            click.echo(f"ok    {result.name}")
            continue
        click.echo(f"FAIL  {result.name} ({result.file}:{result.line})")
        click.echo(f"      expected {_verdict(result.expected, result.expected_fails)}")
        click.echo(f"      got      {_verdict(result.decision, result.fails)}")
        for sentence in (*result.missing, *result.errors):
            click.echo(f"      - {sentence}")
    click.echo(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return bool(failed)


def _verdict(decision: str, fails: list[str] | None) -> str:
    return decision if fails is None else f"{decision}, failing {', '.join(fails) or 'no rule'}"


@command.command("explain", short_help="Show the decision on this branch, rule by rule.")
@click.option("--base", required=True, metavar="REF", help="The target branch, such as origin/main.")
@click.option("--policy", "own", type=_FILE, metavar="FILE", help="Use this instead of the policy at REF.")
@_shared_option
@click.option("--author", default=RequestFacts().author, metavar="LOGIN", help="For mr.author.")
@_team_option
@_label_option
@click.option("--title", default=RequestFacts().title, help="For mr.title.")
@click.option("--description", default="", help="For mr.description.")
@fact_option
@_forge_option
@click.option("--approved-by", multiple=True, metavar="NAME", help="A login or team that has approved.")
@json_option
def explain_branch(
    base: str,
    own: Path | None,
    shared: Path | None,
    author: str,
    teams: tuple[str, ...],
    labels: tuple[str, ...],
    title: str,
    description: str,
    facts: dict[str, str],
    forge: str | None,
    approved_by: tuple[str, ...],
    as_json: bool,
) -> int:
    """Show, rule by rule, the decision on what this branch has committed.

    Exits with 1 on BLOCK.
    """
    branch = Branch(base)
    files = PolicyFiles(read_local(own) if own else branch.policy(), read_local(shared) if shared else None)
    policies = files.compile(own_name=str(own or f"{base}:{POLICY_PATH}"), shared_name=str(shared))
    if not policies.layers:
        raise InputError("policy_not_found", f"{base} has no {POLICY_PATH}. To try one, pass --policy FILE.")
    mr = RequestFacts(author, list(teams), branch.name, branch.target, list(labels), title, description)
    local = LocalFacts(target=branch.at_target, given=facts, forge=forge)
    evidence = local_evidence(
        policies, branch.files, *branch.sides(policies), mr=mr, approved_by=approved_by, facts=local
    )
    if not branch.files:
        print_warnings([f"No commit here changes anything since {base}. Uncommitted edits are not judged."])
    account = explain(policies, evidence)
    if as_json:
        print_json(account)
        return account.decision == "BLOCK"
    for rule in account.rules:
        proves = f"proves {rule.obligation}; " if rule.obligation else ""
        click.echo(f"{rule.rule} ({proves}otherwise {rule.otherwise}){'' if rule.changes else ': no match'}")
        for change in rule.changes:
            where = place(f"{change.path}:{change.line}" if change.line else change.path, change.pointer)
            why = f": {change.message}" if change.message else ""
            what = f"{change.kind} {where}" if change.path else "the request"
            click.echo(f"  {change.result}  {what}{why}")
    if account.assumed_clean:
        click.echo(f"Assumed to be clean: {', '.join(account.assumed_clean)}")
    click.echo(f"Decision: {account.decision}")
    for sentence in account.missing:
        click.echo(f"  - {sentence}")
    return account.decision == "BLOCK"


@command.command("replay", short_help="Show what the policy would have approved in a branch's history.")
@click.argument("ref", default="HEAD")
@click.option(
    "--last",
    type=click.IntRange(1, 10**9),
    default=200,
    metavar="N",
    help="How many commits. 200 by default.",
)
@click.option("--policy", "own", type=_FILE, default=POLICY_PATH, metavar="FILE", help="The policy to try.")
@_shared_option
@click.option("--author", metavar="LOGIN", help="For mr.author, in place of each commit's author's name.")
@_team_option
@_label_option
@fact_option
@_forge_option
@json_option
def replay_history(
    ref: str,
    last: int,
    own: Path,
    shared: Path | None,
    author: str | None,
    teams: tuple[str, ...],
    labels: tuple[str, ...],
    facts: dict[str, str],
    forge: str | None,
    as_json: bool,
) -> None:
    """Judge each of REF's last commits as a merge request, and show the share approved.

    REF is HEAD by default, and the policy is .forgeonce.yaml as it is on disk.
    """
    show_progress()
    mr = RequestFacts(teams=list(teams), labels=list(labels))
    found = replay(
        local_policies(own, shared), ref, last, mr, LocalFacts(given=facts, forge=forge), author=author
    )
    if as_json:
        print_json(found)
        return
    click.echo(found.account())
