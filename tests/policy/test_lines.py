"""A rule's `format`: lines, files with no telling suffix, and one file read in two ways."""

import pytest
from harness.policies import judged, policy, rule
from hypothesis import given, settings
from hypothesis import strategies as st

from forgeonce.documents import format_of
from forgeonce.documents.shape import InvalidFile
from forgeonce.policy.changes.lines import aligned, changed_lines, read_lines
from forgeonce.policy.load import PolicyFiles

PINS = rule(format="lines", require="kind == 'modify' && bump(old, new) in ['patch', 'minor']")


def edit(rules, old, new, path="requirements.txt", **options):
    sides = [{} if text is None else {path: text} for text in (old, new)]
    return judged(policy(*rules, **options), *sides)


def seen(old, new):
    found = edit([rule(format="lines", require="old == 1", message="{kind} {old} > {new}")], old, new)
    return [finding.message for finding in found.findings]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_changed_line_is_seen_without_its_ending(start, ending):
    old, new = (start + ending.join([f"a=={version}", "b==2.0", ""]) for version in ("1.0", "1.1"))
    assert seen(old, new) == ["modify a==1.0 > a==1.1"]
    assert edit([PINS], old, new).decision == "APPROVE"


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("b==1\n", "a==1\nb==2\n", ["add nothing > a==1", "modify b==1 > b==2"]),
        ("a\nb\nc\n", "b\nc\na\n", ["delete a > nothing", "add nothing > a"]),
        ("a", "a\nb", ["add nothing > b"]),
        (None, "a\n", ["add nothing > a"]),
        ("a\n", None, ["delete a > nothing"]),
    ],
)
def test_which_lines_are_paired(old, new, changes):
    assert seen(old, new) == changes


@pytest.mark.parametrize(
    ("new", "why"),
    [
        ("a==1.1\nb\r\n", "a line ending changes"),
        ("a==1.1\r\nb\n", "a line ending changes"),
        ("a==1.1\nb\nc\r\n", "a line ending changes"),
        ("a==1.1\nb", "the last line gains or loses its ending"),
        ("\ufeffa==1.1\nb\n", "a byte order mark"),
        ("a==1.1\nb\n# c\revil\n", "take for a line break"),
        ("a==1.1\nb\n# c\fevil\n", "take for a line break"),
        (b"a==1.1\nb\n\xff\n", "not valid UTF-8"),
    ],
)
def test_what_a_lines_text_does_not_show_is_never_approved(new, why):
    (missing,) = edit([rule(format="lines")], "a==1.0\nb\n", new).missing
    assert why in missing


def test_an_empty_file_does_not_come_along_unseen():
    found = judged(policy(PINS | {"kinds": ["modify"]}), {"a": "a==1.0\n"}, {"a": "a==1.1\n", "b": ""})
    assert found.missing == ("b: no rule proves safe.",)


def test_each_line_has_a_thread_that_outlives_a_move():
    rules = [PINS | {"kinds": ["modify"]}]
    first = edit(rules, "x\na==1\nb==1\n", "x\na==2\nb==2\n").findings
    moved = edit(rules, "x\na==1\nb==1\n", "y\nx\na==2\nb==2\n").findings
    assert [(one.line, one.pointer) for one in first + moved] == [(2, ""), (3, ""), (3, ""), (4, "")]
    assert [one.judged for one in first] == [one.judged for one in moved]
    assert first[0].judged != first[1].judged


_LINES = st.lists(st.sampled_from(["a\n", "a\n", "b\n", "c 1\n", "c 2\n", "d\n", "\n", "a\r\n", "a", "\r"]))
_TEXTS = _LINES.map("".join)


@settings(max_examples=400)
@given(old=_TEXTS, new=_TEXTS, bom=st.sampled_from(["", "", "\ufeff"]))
def test_the_changes_that_rules_see_make_the_new_file_of_the_old(old, new, bom):
    """Unless the edit is refused. So nothing that any reader could notice is left out."""
    new = bom + new
    found = changed_lines(read_lines(old.encode()), read_lines(new.encode()))
    if found.unseen or not (old and new):
        return
    lines = old.split("\n")
    lines = [line + "\n" for line in lines[:-1]] + [lines[-1]] * bool(lines[-1])
    usual = "\r\n" if lines[0].endswith("\r\n") else "\n"

    def ending(line):
        return "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else usual

    rows = {
        n: [line.removesuffix(ending(line)) if "\n" in line else line, ending(line)]
        for n, line in enumerate(lines, 1)
    }
    for change in found.changes:
        if change.old:
            assert rows[change.old.line][0] == change.old.value
            rows[change.old.line] = change.new and [change.new.value, rows[change.old.line][1]]
    rebuilt = list(filter(None, rows.values()))
    for change in found.changes:
        if not change.old:
            rebuilt.insert(change.new.line - 1, [change.new.value, usual])
    if not old.endswith("\n"):
        rebuilt[-1][1] = ""
    assert "".join(text + end for text, end in rebuilt) == new


@given(old=_TEXTS, new=_TEXTS)
def test_no_edit_comes_along_with_an_approved_one(old, new):
    only_the_pin = rule(format="lines", require="old == new || (old == 'pin 1' && new == 'pin 2')")
    found = edit([only_the_pin], "pin 1\n" + old, "pin 2\n" + new)
    assert (found.decision == "APPROVE") == (old == new)


def test_many_edits_among_repeated_lines_are_aligned():
    old = [line for n in range(10_000) for line in (f"name {n}", "version 1", "")]
    new = [line.replace("version 1", "version 2") for line in old]
    assert all(pair.old == pair.new for pair in aligned(old, new))


def test_a_format_reads_a_file_whatever_its_name():
    version = rule(format="toml", pointers=["/package/*/version"], require="bump(old, new) == 'patch'")
    old, patch, major = (f'[[package]]\nversion = "{text}"\n' for text in ("1.0.0", "1.0.1", "2.0.0"))
    assert edit([version], old, patch, "uv.lock").decision == "APPROVE"
    assert [one.pointer for one in edit([version], old, major, "uv.lock").findings] == ["/package/0/version"]


def test_no_format_proves_an_obligation_for_another():
    """To JSON5, only layout changes. YAML reads the key `a:1`."""
    rules = [rule("five", format="json5"), rule("yaml", format="yaml", pointers=["/b"])]
    assert edit(rules, "{a: 1, b: 1}", "{a: 1, b: 2}", "x").decision == "APPROVE"
    assert "x at /a: no rule proves safe." in edit(rules, "{a: 1, b: 1}", "{a:1 , b: 2}", "x").missing


def test_a_rule_in_a_further_format_objects_and_grants_nothing():
    rules = [rule(pointers=["/a"]), rule("todo", format="lines", obligation=None, otherwise="block")]
    rules[1]["require"] = "kind == 'delete' || !new.contains('TODO')"
    assert edit(rules, "a: 1\n", "a: 2\n", "x.yaml").decision == "APPROVE"
    assert edit(rules, "a: 1\n", "a: TODO\n", "x.yaml").decision == "BLOCK"
    assert edit(rules, "a: 1\n", "a: [TODO\n", "x.yaml").decision == "BLOCK"
    assert edit(rules, "a: 1\n", "a: [\n", "x.yaml").unreadable == ("x.yaml",)
    assert edit(rules, "a: 1\n", "a: 2\nb: 1\n", "x.yaml").decision == "REVIEW"
    assert edit(rules, "a: 1\n", "a:  1\n", "x.yaml").decision == "REVIEW"


def test_a_rule_on_the_whole_file_goes_with_one_on_its_lines():
    rules = [PINS, rule("bot", obligation="trusted", require="mr.author == 'author'")]
    both = {"obligations": ["safe", "trusted"]}
    assert edit(rules, "a==1.0\n", "a==1.1\n", **both).decision == "APPROVE"
    assert edit(rules, "a==1.0\n", "a==2.0\n", **both).decision == "REVIEW"
    assert edit(rules[:1], "a==1.0\n", "a==1.1\n", **both).decision == "REVIEW"


@pytest.mark.parametrize("path", ["main.tf", "renovate.json5"])
def test_a_file_that_the_first_release_took_whole_is_still_taken_whole(path):
    assert edit([rule()], "a = 1 # x\n", "not { valid # y\n", path).decision == "APPROVE"
    frozen = [rule(require=False)]
    (now,), (then,) = (edit(frozen, "a = 1\n", "a = 2\n", name).findings for name in (path, "a.txt"))
    assert (now.pointer, now.judged) == (then.pointer, then.judged)


@pytest.mark.parametrize(("path", "text"), [("x.tf", "a = {}\n"), ("x.json5", "{{a: {}}}")])
def test_a_glob_that_never_meant_hcl_or_json5_objects_there_and_approves_nothing(path, text):
    def decided(value, **fields):
        grows = rule(pointers=["/a"], require="new > old", otherwise="block", **fields)
        return edit([grows], text.format(1), text.format(value), path)

    (why,) = decided(2).missing
    assert "name its suffix in paths or give format" in why
    assert decided(0).decision == "BLOCK"
    assert decided(2, paths=["**/*.{tf,yaml,json5}"]).decision == "APPROVE"
    assert decided(2, format=format_of(path)).decision == "APPROVE"


def test_a_rule_with_pointers_does_not_change_what_the_others_mean():
    new_files, secret = rule(kinds=["add"]), rule("secret", pointers=["/secret"], obligation=None)
    assert edit([new_files, secret], "a = 1\n", "a = 1\nb = 1\n", "x.tf").decision == "REVIEW"
    assert edit([rule(kinds=["modify"]), secret], "a = 1\n", "a = 1\nb = 1\n", "x.tf").decision == "APPROVE"
    frozen = rule("frozen", require=False, otherwise="block")
    (alone,) = edit([frozen], "a = 1\n", "a  = 1\n", "x.tf").findings
    assert edit([frozen, secret | {"paths": ["*.tf"]}], "a = 1\n", "a  = 1\n", "x.tf").findings == (alone,)


def test_a_rule_on_the_pointer_sees_the_fields_of_hcl():
    guard = rule(paths=["*.tf"], require="pointer != '/secret'")
    assert edit([guard], "secret = 1\n", "secret = 2\n", "x.tf").decision == "REVIEW"


def test_once_a_rule_reads_its_fields_kinds_are_those_of_fields():
    rules = [rule(paths=["*.tfvars"], pointers=["/*"]), rule("keep", kinds=["delete"], require=False)]
    assert [one.pointer for one in edit(rules, "a = 1\nb = 1\n", "a = 1\n", "x.tfvars").findings] == ["/b"]


@pytest.mark.parametrize("fields", [{"pointers": ["/1"]}, {"keys": {"": "."}}, {"require": "comment == ''"}])
def test_lines_have_no_fields(fields):
    with pytest.raises(InvalidFile, match="lines"):
        PolicyFiles(policy(rule(format="lines", **fields)).encode()).compile()


@pytest.mark.parametrize(
    ("shared", "own", "updates"),
    [(None, None, False), (None, True, True), (False, True, False), (True, False, True)],
)
def test_the_organisations_choice_of_updating_outranks(shared, own, updates):
    texts = (f"{{version: 1, merge: {{update: {'null' if on is None else on}}}}}" for on in (own, shared))
    assert PolicyFiles(*(text.encode() for text in texts)).compile().updates_branch is updates
