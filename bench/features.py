"""Every feature at its usual size and at ten times that, through the command, the Python API and the server.

python bench/features.py [WORD...]    # only the cases whose name has one of the words

It reports processor time, peak memory and requests, which other load on the machine hardly changes. Time
includes the interpreter's start. A case that grows more than tenfold grows faster than its input. Linux.
Memory is sampled with child processes, so a run that starts one can show double.
"""

import json
import os
import random
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path

from harness.policies import POLICY, policy, rule
from harness.publication import write_files
from harness.reviewing import Case, source
from harness.served import Served, open_pull
from harness.settings import allow_everything
from harness.simulator import git
from harness.world import OWNER, REVIEWER
from measure import FORGEONCE, measure, row, table
from serve import megabytes

LINTER = r"lint=grep -rnH --include='*.py' 'bad(' . | sed -E 's/^([^:]*:[0-9]+):.*/\1:1: B1 Bad call/'"


@dataclass(frozen=True)
class Cost:
    processor: float
    megabytes: float
    requests: int


class Bench(ExitStack):
    """A folder and a forge for one measurement."""

    def __init__(self, forge):
        super().__init__()
        self.kind, self.scratch = forge, Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.folder = self.scratch / "work"
        self.folder.mkdir()

    @cached_property
    def world(self):
        world = self.enter_context(import_module(f"harness.{self.kind}").make_world(self.scratch))
        world.max_patch_bytes = world.max_patch_lines = 10**9  # A diff that is withheld would cost nothing.
        return world

    def command(self, *args, expect, program=FORGEONCE):
        """`expect` is a pattern for its output, so that a quick failure is not taken for speed."""
        env = {"PATH": os.environ["PATH"], "FORGEONCE_CACHE_DIR": str(self.scratch / "cache")}
        if self.kind:
            env["FORGEONCE_TOKEN"] = self.world.token()
            self.world.front.reset()
        done = measure([*program, *args], env=env, cwd=self.folder, exit_codes=(0, 1))
        assert re.search(expect, done.output), done.output[-1000:]
        return Cost(done.processor, done.megabytes, len(self.world.front.log) if self.kind else 0)

    def python(self, expression, expect):
        script = f"import forgeonce; print({expression})"
        return self.command("-c", script, expect=expect, program=[sys.executable])

    def review(self, case, *args, report=None, expect='"verified": true'):
        """With no checkout. By default the report has a finding and a fix for each `bad(`."""
        (self.folder / "lint.json").write_text(report or rdjson(case.files))
        where = ["--pr", case.pull.url, "--sha", case.pull.head]
        return self.command("review", "lint.json", *where, "--json", *args, expect=expect)

    def judge(self, text, base, head, decision="APPROVE"):
        pull = self.world.open({POLICY: text, **base}, head)
        return self.command("review", "--pr", pull.url, "--json", expect=f'"decision": "{decision}"')

    def commit(self, files):
        git(self.folder, "init", "--quiet", "--initial-branch", "main")
        write_files(self.folder, files)
        git(self.folder, "add", "--all")
        git(self.folder, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Change")

    def serve(self, runs):
        """From its start to the end of the first sweep's runs."""
        self.world.front.reset()
        with Served(self.world, self.folder, "--sweep-interval", "3600") as server:
            server.wait_for("reconcile", runs, outcome="verified")
            metrics = server.metrics()
            peak = megabytes(server, "VmHWM")
        return Cost(metrics["process_cpu_seconds_total"], peak, len(self.world.front.log))

    def publish(self, template, *args):
        write_files(self.scratch / "template", template)
        url = f"{self.world.site.url}/{self.world.free_path()}"
        where = ["--template", self.scratch / "template", "--forge", self.kind]
        self.command("repo", "init", url, *where, *args, expect="")
        return self.command("repo", "publish", "--json", expect='"status": "succeeded"')


@dataclass(frozen=True)
class Feature:
    name: str
    """With `{}` for the size."""
    usual: int
    forge: str | None
    run: Callable[[Bench, int], Cost]


FEATURES = []


def feature(name, usual, *forges):
    def register(run):
        for forge in forges or [None]:
            FEATURES.append(Feature(f"{name} ({forge})" if forge else name, usual, forge, run))

    return register


def lines(pattern, count):
    return "".join(pattern.replace("#", str(n)) + "\n" for n in range(count))


def modules(count, folder="shop"):
    """Each has ten findings."""
    return {f"{folder}/m{n}.py": source(*(f"n{n}_{i}" for i in range(10))) for n in range(count)}


def rdjson(files):
    def diagnostic(path, line, found):
        ends = {"start": found.start(), "end": found.end()}
        span = {name: {"line": line, "column": offset + 1} for name, offset in ends.items()}
        fix = {"range": span, "text": "good("}
        place = {"path": path, "range": span}
        return {"message": "Bad call", "code": {"value": "B1"}, "location": place, "suggestions": [fix]}

    diagnostics = [
        diagnostic(path, number, found)
        for path, text in files.items()
        for number, line in enumerate((text or "").split("\n"), 1)
        for found in re.finditer(r"bad\(", line)
    ]
    return json.dumps({"source": {"name": "lint"}, "diagnostics": diagnostics})


# Inputs that once took too long, or too many requests.


@feature("`review`: {} old findings with fixes, beside as many added lines", 2000, "gitlab")
def _(bench, size):
    old = lines("bad(old#)", size)
    return bench.review(Case(bench.world, {"a.py": old + lines("new# = 1", size)}, {"a.py": old}))


@feature("`review`: {} twins between very long lines", 1000, "gitlab")
def _(bench, size):
    long_line = "z" * 50 * size + "\n"
    return bench.review(Case(bench.world, long_line + "bad(x)\n" * size + long_line))


@feature("`review`: one of {} twins is fixed", 2000, "gitlab")
def _(bench, size):
    bench.review(case := Case(bench.world, text := lines("bad(x)\nv# = 1", size)))
    case.push(text.replace("bad(x)", "good()", 1))
    return bench.review(case)


@feature("`review`: 100 fixes on a minified line of {} MB", 5, "gitlab")
def _(bench, size):
    text = ("bad(x);" + "a=f(b,'c');" * (size * 900)) * 100
    return bench.review(Case(bench.world, {"app.min.js": text}))


@feature("`findings --efm`: an odd line of {} parts", 2000)
def _(bench, size):
    write_files(bench.folder, {"lint.txt": "a: " * size + "\na.py: o: s: line 1: Bad call\n"})
    return bench.command("findings", "lint.txt", "--efm", "%f: %o: %s: line %l: %m", expect="Bad call")


@feature("`review`: a rerun among {} reviews by people", 30, "gitea")
def _(bench, size):
    bench.review(case := Case(bench.world, source("a")))
    for n in range(size):
        case.pull.comment(REVIEWER, f"Remark {n}", "shop/cart.py", 1)
    return bench.review(case)


@feature("`review --output`: {} files of ten findings, no checkout", 50, "gitlab", "github")
def _(bench, size):
    outputs = ["--output", "sarif=all.sarif", "--output", "codequality=all.json"]
    return bench.review(Case(bench.world, modules(size)), *outputs)


@feature("policy: {} YAML files", 50, "gitlab")
def _(bench, size):
    base, head = ({f"t/{n}.yaml": f"t{n}: {value}\n" for n in range(size)} for value in (1, 2))
    return bench.judge(policy(rule(require="new > old")), base, head)


# New findings, tracking and results.


@feature("`check --output`: {} findings on one line that is edited", 2000)
def _(bench, size):
    line = "bad(x);" * size
    bench.commit({"a.js": f"{line}\n", "lint.txt": lines("a.js:1:#: B1 Bad call", size)})
    write_files(bench.folder, {"a.js": f"a=1;{line}\n"})
    return bench.command(
        "check", "--exec", "lint=cat lint.txt", "--output", "sarif=../all.sarif", expect="B1"
    )


@feature("`check --output`: {} files of ten findings, all moved and re-indented", 100)
def _(bench, size):
    bench.commit(modules(size))
    git(bench.folder, "rm", "-r", "--quiet", "shop")
    write_files(bench.folder, {p: text.replace("    ", "\t") for p, text in modules(size, "store").items()})
    return bench.command("check", "--exec", LINTER, "--output", "sarif=../all.sarif", expect=r"\A\Z|No new")


@feature("`forgeonce.check`: {} muting patterns, and as many files", 100)
def _(bench, size):
    ignore = {key: lines(each, size).split() for key, each in (("paths", "v#/**"), ("rules", "X#*"))}
    bench.commit({POLICY: json.dumps({"reports": {"lint": {"run": LINTER[5:], "ignore": ignore}}})})
    write_files(bench.folder, modules(size))
    return bench.python("len(forgeonce.check().findings)", f"^{size * 10}$")


@feature("`review`: {} threads whose files are renamed", 50, "github")
def _(bench, size):
    bench.review(case := Case(bench.world, modules(size // 10)), "--max-threads", size)
    case.push(dict.fromkeys(modules(size // 10)) | modules(size // 10, "store"))
    return bench.review(case, "--max-threads", size)


@feature("`publish_review`: {} findings in ESLint's JSON, of as many rules", 500, "github")
def _(bench, size):
    case = Case(bench.world, {"a.js": lines("call(#)", size)})
    said = [{"ruleId": f"r{n}", "severity": 2, "message": "Bad", "line": n + 1} for n in range(size)]
    write_files(bench.folder, {"lint.json": json.dumps([{"filePath": "a.js", "messages": said}])})
    where = f"pr={case.pull.url!r}, sha={case.pull.head!r}"
    call = f"forgeonce.publish_review(forgeonce.read_reports(['lint.json']), {where})"
    return bench.python(f"len({call}.findings)", f"^{size}$")


@feature("`init`: {} files", 1000)
def _(bench, size):
    bench.commit({f"p{n % 50}/m{n}.{('py', 'sh', 'go')[n % 3]}": "\n" for n in range(size)})
    return bench.command("init", "--forge", "github", "--dry-run", expect="ruff")


@feature("`stats`: {} merge requests of ten threads", 5, "gitlab", "github")
def _(bench, size):
    first = Case(bench.world, modules(1))
    for case in [first, *(Case(bench.world, modules(1), beside=first.pull) for _ in range(size - 1))]:
        case.run()
    owner = f"{bench.world.site.url}/{OWNER}"
    return bench.command("stats", owner, "--since", 9999, "--json", expect=f'"posted": {size * 10}')


@feature("`doctor`: {} comments", 100, "gitlab")
def _(bench, size):
    case = Case(bench.world, source("a"))
    for n in range(size):
        case.pull.comment(REVIEWER, f"Remark {n}")
    return bench.command("doctor", "--pr", case.pull.url, expect="bot")


# Policies.

BUMP = "bump(old, new) == 'patch'"
DOCUMENTS = {
    "hcl": 'module "m#" { version = "1.0.@" }',
    "json5": "m#: {version: '1.0.@'}, // A pin",
    "lines": "package#==1.0.@",
}
for kind, entry in DOCUMENTS.items():

    @feature(f"policy: {{}} bumps in one file, as `{kind}`", 500, "github")
    def _(bench, size, kind=kind, entry=entry):
        base, head = (lines(entry.replace("@", patch), size) for patch in "12")
        if kind == "json5":
            base, head = f"{{\n{base}}}\n", f"{{\n{head}}}\n"
        return bench.judge(policy(rule(format=kind, require=BUMP)), {"pins": base}, {"pins": head})


@feature("policy: {} added members, each looked up in a fact ten times as long", 200, "github")
def _(bench, size):
    checked = rule(paths=["team.yaml"], pointers=["/*"], require="new in facts.org")
    base = {"org.yaml": lines("- user#", size * 10), "team.yaml": "lead: user0\n"}
    head = {"team.yaml": base["team.yaml"] + lines("m#: user#", size)}
    return bench.judge(policy(checked, facts={"org": {"file": "org.yaml"}}), base, head)


@feature("policy: {} folders, with CODEOWNERS, a nearest fact and a request rule", 50, "gitlab", "github")
def _(bench, size):
    owned = rule(require="new < facts.cap.most", otherwise="require-review", reviewers_from="codeowners")
    small = {"name": "size", "scope": "request", "require": "mr.files.all(f, f.endsWith('.yaml'))"}
    base, head = ({f"d{n}/a.yaml": f"t{n}: {value}\n" for n in range(size)} for value in (1, 9))
    base |= {"CODEOWNERS": lines(f"/d#/ @{REVIEWER}", size * 2), "cap.yaml": "most: 5\n"}
    return bench.judge(policy(owned, small, facts={"cap": {"nearest": "cap.yaml"}}), base, head, "REVIEW")


@feature("`policy replay`: {} commits", 20)
def _(bench, size):
    pins = lines("p#: 1.0.0", 50)
    bench.commit({POLICY: policy(rule(require=BUMP)), "pins.yaml": f"{pins}last: 1.0.0\n"})
    stream = "reset refs/heads/main\nfrom refs/heads/main^0\n"
    for n in range(size):
        stream += "commit refs/heads/main\ncommitter test <test> 0 +0000\ndata 0\n"
        stream += f"M 100644 inline pins.yaml\ndata <<END\n{pins}last: 1.0.{n + 1}\nEND\n"
    git(bench.folder, "fast-import", "--quiet", stdin=stream.encode())
    return bench.command("policy", "replay", "--last", size, expect=f"Approved {size} of")


@feature("policy: a list of {} items by key, reversed, in which each changes", 500, "github")
def _(bench, size):
    items = [lines(f"- {{name: u#, role: {role}}}", size).splitlines(keepends=True) for role in (1, 2)]
    base, head = ({"a.yaml": "members:\n" + "".join(side)} for side in (items[0], items[1][::-1]))
    keyed = rule(pointers=["/members/*/role"], keys={"/members": "name"}, require="new > old")
    return bench.judge(policy(keyed), base, head, "REVIEW")


@feature("policy: {} rules, each for one of as many files", 50, "github")
def _(bench, size):
    rules = [rule(f"r{n}", paths=[f"d{n}/**"], require=f"new > old && new < {n + 3}") for n in range(size)]
    base, head = ({f"d{n}/a.yaml": f"t{n}: {value}\n" for n in range(size)} for value in (1, 2))
    return bench.judge(policy(*rules), base, head)


@feature("policy: {} lines that are shuffled, as `lines`", 2000, "github")
def _(bench, size):
    base = [f"line {n % (size // 4)}\n" for n in range(size)]
    head = random.Random(1).sample(base, size)
    return bench.judge(policy(rule(format="lines")), {"a": "".join(base)}, {"a": "".join(head)})


# Repositories.

BACKSTAGE = """\
apiVersion: scaffolder.backstage.io/v1beta3
kind: Template
metadata: {name: service}
spec:
  steps: [{action: "fetch:template", input: {url: ./skeleton, values: {name: shop}}}]
"""
TEMPLATES = {
    "Copier": {"copier.yml": "name: shop\n", "d#/f.txt.jinja": "{{ name }} #\n"},
    "cookiecutter": {
        "cookiecutter.json": '{"name": "shop"}',
        "{{cookiecutter.name}}/d#/f.txt": "{{ cookiecutter.name }} #\n",
    },
    "Backstage": {"template.yaml": BACKSTAGE, "skeleton/d#/f.txt": "${{ values.name }} #\n"},
}
for tool, files in TEMPLATES.items():

    @feature(f"`repo publish`: {{}} files by {tool}", 100, "gitlab")
    def _(bench, size, files=files):
        numbers = map(str, range(size))
        return bench.publish(
            {p.replace("#", n): t.replace("#", n) for n in numbers for p, t in files.items()}
        )


@feature("`repo publish`: {} labels and as many variables", 10, "gitlab", "github")
def _(bench, size):
    allow_everything(bench.world)
    labels = [{"name": f"label{n}", "color": "00ff00"} for n in range(size)]
    settings = {"labels": labels, "variables": {f"V{n}": "eu" for n in range(size)}, "protect": {}}
    write_files(bench.scratch, {"settings.yaml": json.dumps(settings)})
    return bench.publish({"README.md": "# Shop\n"}, "--settings", bench.scratch / "settings.yaml")


# The server.


@feature("`serve`: a first sweep of {} repositories", 10, "github")
def _(bench, size):
    for _ in range(size):
        open_pull(bench.world)
    return bench.serve(size)


@feature("`serve`: a request with {} failing changes", 500, "gitlab")
def _(bench, size):
    base, head = ({"a.yaml": lines(f"k#: {value}", size)} for value in (2, 1))
    bench.world.open({POLICY: policy(rule(require="new > old")), **base}, head)
    return bench.serve(1)


def cost_of(case, size):
    with Bench(case.forge) as bench:
        return case.run(bench, size)


def main(words):
    table("Case: usual size / ten times", "Processor time", "Growth", "Memory", "Requests")
    for case in FEATURES:
        if not words or any(word in case.name for word in words):
            small, large = cost_of(case, case.usual), cost_of(case, case.usual * 10)
            row(
                case.name.format(f"{case.usual:,} / {case.usual * 10:,}"),
                f"{small.processor:.2f} / {large.processor:.2f} s",
                f"{large.processor / small.processor:.1f}",
                f"{small.megabytes:.0f} / {large.megabytes:.0f} MB",
                f"{small.requests} / {large.requests}" if case.forge else "",
            )


if __name__ == "__main__":
    main(sys.argv[1:])
