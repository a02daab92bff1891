"""A repository's history as real linters see it: Ruff with all its rules, and ESLint with all of its own."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness.tools import TOOLS

from forgeonce import Finding
from forgeonce.diff import parse_diff

NODE_TOOLS = TOOLS.resolve() / "history" / "node"
PYTHON_TOOLS = TOOLS / "history" / "python"
ESLINT_CONFIG = 'module.exports = [require("@eslint/js").configs.all];'


def install():
    if not (NODE_TOOLS / "node_modules").exists():
        NODE_TOOLS.mkdir(parents=True, exist_ok=True)
        packages = ["eslint@9.39.1", "@eslint/js@9.39.1", "prettier@3.6.2"]
        subprocess.run(["npm", "install", "--silent", "--prefix", NODE_TOOLS, *packages], check=True)
        (NODE_TOOLS / "eslint.config.js").write_text(ESLINT_CONFIG)
    if not PYTHON_TOOLS.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", PYTHON_TOOLS, "black==25.9.0"]
        subprocess.run(pip, check=True)


def output(*command, **how):
    return subprocess.run(command, capture_output=True, check=False, **how).stdout.decode(errors="replace")


@dataclass
class Change:
    """The source files that differ between two versions. A file is absent on the side that lacks it."""

    name: str
    before: dict[str, str]
    after: dict[str, str]
    diff: list = field(default_factory=list)
    """By git, which follows renames and overlooks white space."""

    @property
    def only_formats(self):
        """Whether it changes ten files or more, and no word in nine tenths of them."""
        same = [
            re.findall(r"\w+", text) == re.findall(r"\w+", self.before.get(path, ""))
            for path, text in self.after.items()
        ]
        return len(same) >= 10 and sum(same) >= 0.9 * len(same)


class Repository:
    def __init__(self, path):
        self.path, self.name = path, Path(path).name
        names = self.git("ls-tree", "-r", "--name-only", "HEAD").split("\n")
        self.suffix = max((".py", ".js"), key=lambda suffix: sum(name.endswith(suffix) for name in names))
        self._findings, self._blobs = {}, {}

    def git(self, *args):
        return output("git", "-C", self.path, "-c", "core.quotePath=false", *args)

    def commits(self, count):
        """The last commits on the main line that changed source files, newest first."""
        options = ["--first-parent", "--min-parents=1", f"-{count}"]
        return self.git("rev-list", *options, "HEAD", "--", f"*{self.suffix}").split()

    def change(self, old, new):
        change, only = Change(new[:8], {}, {}), ["--", f"*{self.suffix}"]
        for row in self.git("diff", "--raw", "--no-abbrev", "--no-renames", old, new, *only).splitlines():
            details, path = row.split("\t")
            for side, blob in zip((change.before, change.after), details.split()[2:4], strict=True):
                if blob.strip("0"):
                    self._blobs[blob] = side[path] = self._blobs.get(blob) or self.git("show", blob)
        change.diff = parse_diff(self.git("diff", "-M", "-w", "-U0", old, new, *only))
        return change

    def reformatted(self, commit):
        """The change that Black or Prettier makes at another line length."""
        empty = self.git("hash-object", "-t", "tree", "/dev/null").strip()
        before = self.change(empty, commit).after
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), before)
            if self.suffix == ".py":
                output(sys.executable, "-m", "black", "-l", "66", folder, cwd=PYTHON_TOOLS)
            else:
                output(
                    NODE_TOOLS / "node_modules/.bin/prettier", "--print-width=66", "--write", ".", cwd=folder
                )
            after = {path: Path(folder, path).read_text() for path in before}
            changed = [path for path in before if before[path] != after[path]]
        return Change("at 66 columns", {p: before[p] for p in changed}, {p: after[p] for p in changed})

    def lint(self, changes):
        """Each version of each file once, all in one run. Both linters look at one file at a time."""
        files = {
            file for change in changes for side in (change.before, change.after) for file in side.items()
        }
        files = dict(enumerate(files - self._findings.keys()))
        with tempfile.TemporaryDirectory(dir=NODE_TOOLS) as folder:
            _write(Path(folder), {f"{number}/{path}": text for number, (path, text) in files.items()})
            self._findings.update({file: [] for file in files.values()})
            for name, rule, line, column, message in (_ruff if self.suffix == ".py" else _eslint)(folder):
                number, _, path = str(Path(name).relative_to(folder)).partition("/")
                message = re.sub(rf"\b{number}/(?={re.escape(path)})", "", message)
                self._findings[files[int(number)]].append(
                    Finding("lint", rule, path, line, None, message, column)
                )

    def findings(self, files):
        return list(dict.fromkeys(finding for file in files.items() for finding in self._findings[file]))


def _write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def _ruff(folder):
    # Ruff's own advice is to leave COM812, trailing commas, to the formatter.
    command = ["check", "--isolated", "--no-cache", "--select=ALL", "--ignore=COM812", "--output-format=json"]
    for found in json.loads(output(sys.executable, "-m", "ruff", *command, cwd=folder)):
        place = found["location"]
        yield found["filename"], found["code"], place["row"], place["column"], found["message"]


def _eslint(folder):
    command = [NODE_TOOLS / "node_modules/.bin/eslint", "--no-inline-config", "--format=json", "."]
    command += ["--config", NODE_TOOLS / "eslint.config.js"]
    for file in json.loads(output(*command, cwd=folder)):
        for found in file["messages"]:
            yield file["filePath"], found["ruleId"], found.get("line"), found.get("column"), found["message"]
