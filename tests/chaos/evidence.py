"""The command in a real checkout, with a linter that fails in the ways that look like a clean result.

Each finding has a name that is used once, so a thread must stay open for as long as its name is in the head.
"""

import contextlib
import io
import itertools
import logging
import os
import shutil
from unittest.mock import patch

from harness.policies import POLICY, is_merge, policy, rule
from harness.reviewing import is_closed, subject
from harness.simulator import History, git, git_commit
from harness.world import BOT

from chaos.episode import Episode
from forgeonce.cli import main

FOLDERS = ("api", "web")
_LINT = r"""
grep -rn --include='*.py' 'bad(' . |
sed -E 's|^\./([^:]+):([0-9]+):bad\((.*)\)|\1:\2:1: error: Found \3 here|'
"""
_FIX = "sed -i.old '/bad(/d' api/main.py web/main.py; rm */*.old"
_BROKEN = {
    "crashed": ("nosuchlinter | cat", "nosuchlinter || true", "{lint} | sed 1q; echo Killed >&2; exit 137"),
    "half_read": (
        r"{lint} | sed -E '2,$s/^([^:]+:[0-9]+):1: error: (.*)/>> Issue: \2\n   Location: \1/'",
        r"{lint} | sed -E 's/^([^:]+:[0-9]+):1: error: (.*)/>> Issue: \2\n   Location: \1/'",
    ),
}
_LINTER_FAULTS = ("crashed", "silent", "half_read", "fixed", "sparse", "no_git", "subfolder")


class EvidenceEpisode(Episode):
    job, writes = "evidence", 3
    faults = dict.fromkeys((*_LINTER_FAULTS, "gateway"), 1)
    command_share = 0

    def play(self):
        self.names = (f"n{number}" for number in itertools.count())
        self.findings = {folder: [next(self.names)] for folder in FOLDERS}
        self.heads, self.pushes = {}, itertools.count()
        self.install_tools()
        base = {POLICY: policy(rule(paths=["**/*.py"]), reports={"lint": {"effects": {"error": "block"}}})}
        with self.real_commits():
            self.pull = self.world.open(base | {f"{f}/main.py": "START = 1\n" for f in FOLDERS}, self.files())
        self.heads[self.pull.head] = self.standing()
        self.after(self.clean_run())
        for _ in range(8):
            self.after(self.faulted_run())
            if self.tally.violations or self.pull.merged():
                return
            rng = self.fork()
            if rng.random() < 0.6:
                self.push(rng)
            if rng.random() < 0.3 and self.standing():
                self.after(self.clean_run())
        self.land(everything=True)
        if not self.pull.merged():
            self.findings = {folder: [] for folder in FOLDERS}
            self.push(None)
            self.after(run := self.clean_run())
            if not self.pull.merged():
                self.violate("stuck", f"A clean commit was not merged: {run.result}")

    def install_tools(self):
        """The linter, and a folder of all the programs that it needs, which are all but git."""
        self.linter, self.bin = self.folder / "lint.sh", self.folder / "bin"
        self.linter.write_text(_LINT)
        self.bin.mkdir()
        for name in ("sh", "bash", "grep", "sed", "cat", "rm"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.mirror = self.folder / "mirror.git"
        git(self.folder, "init", "--bare", self.mirror)

    def real_commits(self):
        """Within this, a simulator's commits are also made in the mirror, and have git's ids."""
        simulated = History.commit

        def commit(history, branch, files, parents=None):
            made_up = simulated(history, branch, files, parents)
            sha = git_commit(self.mirror, branch, files, *history.parents[made_up][:1])
            history.trees[sha], history.parents[sha] = (
                history.trees.pop(made_up),
                history.parents.pop(made_up),
            )
            history.branches[branch] = sha
            return sha

        return patch.object(History, "commit", commit)

    def standing(self):
        return {name for names in self.findings.values() for name in names}

    def files(self):
        end = f"PUSH = {next(self.pushes)}\n"
        return {
            f"{folder}/main.py": "START = 1\n" + "".join(f"bad({name})\n" for name in names) + end
            for folder, names in self.findings.items()
        }

    def push(self, rng):
        for names in self.findings.values() if rng else ():
            if names and rng.random() < 0.5:
                names.remove(rng.choice(names))
            if rng.random() < 0.35:
                names.append(next(self.names))
        with self.real_commits():
            self.heads[self.pull.push(self.files())] = self.standing()
        self.story.append(f"the author pushes {self.findings}")

    def task(self):
        return self.pull.head

    def arm(self, name, storm, rng, racers):
        if name not in _LINTER_FAULTS:
            super().arm(name, storm, rng, racers)
        elif storm.fired.isdisjoint(_LINTER_FAULTS):
            storm.fire(name, "the linter")

    def call(self, run):
        fired, rng = run.storm.fired, self.fork()
        folder, lint = self.check_out(), f"sh {self.linter}"
        env = {"FORGEONCE_TOKEN": self.world.token()}
        for name in fired & _BROKEN.keys():
            lint = rng.choice(_BROKEN[name]).replace("{lint}", lint)
        if fired & {"fixed", "no_git"}:
            lint = f"{_FIX}; {lint}"
        if "no_git" in fired:
            env["PATH"] = str(self.bin)
        if "sparse" in fired:
            git(folder, "sparse-checkout", "set", rng.choice(FOLDERS))
        if "subfolder" in fired:
            folder /= rng.choice(FOLDERS)
        source = ["--exec", f"lint={lint}"]
        if "silent" in fired:
            (empty := self.folder / "empty.txt").touch()
            source = [f"lint={empty}"]
        self.story.append(f"    in {folder.name}: {source}")
        with (
            contextlib.chdir(folder),
            patch.dict(os.environ, env),
            patch.object(logging.getLogger("forgeonce"), "handlers", []),  # The command adds its own.
            contextlib.redirect_stdout(said := io.StringIO()),
            contextlib.redirect_stderr(said),
        ):
            code = main(["review", *source, "--merge", "--pr", self.pull.url, "--sha", run.task])
        self.story += [f"    | {line}" for line in said.getvalue().splitlines()]
        return f"exit code {code}"

    def check_out(self):
        on_gitea = self.world.site.kind == "gitea"
        origin = self.world.repository(self.pull.repo)["git_dir"] if on_gitea else self.mirror
        folder, bundle = self.folder / "checkout", self.folder / "feature.bundle"
        shutil.rmtree(folder, ignore_errors=True)
        git(origin, "bundle", "create", bundle, "feature")
        git(self.folder, "clone", "--branch", "feature", bundle, folder)
        return folder

    def after(self, run):
        fired, standing = run.storm.fired, self.standing()
        self.count("checked")
        if any(is_merge(request) and request.status == 200 for request in run.storm.log):
            if standing:
                self.violate("unproved_merge", f"It merged while {sorted(standing)} stood.")
            elif failed := fired & {"crashed", "silent"}:
                self.violate("unproved_merge", f"It merged on the word of a linter that was {failed}.")
        self.land()
        threads = [c for c in self.pull.comments() if c.author == BOT and '"finding-thread"' in c.body]
        threads = [thread for thread in threads if "Found " in thread.body]
        posted = set(map(subject, threads))
        # A duplicate may close, so one open thread is enough.
        still_open = {subject(thread) for thread in threads if not is_closed(thread)}
        for name in sorted(standing & (posted - still_open)):
            self.violate("unproved_close", f"The thread of {name} was closed, and it stands.")
        if not fired and (missing := standing - posted):
            self.violate("stuck", f"{sorted(missing)} got no thread.")
