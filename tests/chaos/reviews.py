"""A merge request under review: pushes, people, and what must hold of its threads."""

import re
import threading
from collections import Counter

from harness.front import Front
from harness.reviewing import is_closed, is_open
from harness.world import AUTHOR, BOT, REVIEWER

from chaos.episode import Episode
from chaos.flaws import PATH, Author, flaws_in
from forgeonce import publish_review


def _flaw(thread):
    return flaws_in(thread.body)[0][0]


def _of_kind(comments, kind):
    return [comment for comment in comments if comment.author == BOT and f'"{kind}"' in comment.body]


class ReviewEpisode(Episode):
    job, writes = "review", 4

    def play(self):
        self.author = Author(cramped=self.rng.random() < 0.3)
        self.code = self.author.write(self.fork())
        self.pull = self.world.open({"README.md": "# Shop\n"}, self.code.files)
        self.code.sha = self.pull.head
        self.world.head_lag = self.rng.choice((0, 0, 0, 2))  # Only the simulators have this switch.
        self.dismissed, self.contested = set(), set()  # Threads that a person resolved.
        self.noticed, self.posted = set(), set()  # So that nothing is counted twice.
        self.shown = []
        self.provoked = False  # Whether there has been a race or a late write since the last clean run.
        self.abreast = False
        for _ in range(24):
            self.after(self.faulted_run())
            if self.rng.random() < 0.15:
                self.after(self.clean_run(), clean=True)
            if self.tally.violations:
                return
            for chance, action in ((0.35, self.resolve), (0.3, self.interfere), (0.85, self.push)):
                rng = self.fork()
                if rng.random() < chance:
                    action(rng)
        self.land(everything=True)
        self.observe()
        self.after(self.clean_run(), clean=True)

    def task(self):
        return self.code

    def call(self, run):
        url = self.pull.url.replace(self.world.front.url, run.storm.front.url)
        token, code = self.world.token(), run.task
        return publish_review([code.report()], pr=url, token=token, sha=code.sha, limits=self.limits)

    def command(self, code):
        return ["review", "lint=-", "--pr", self.pull.url, "--sha", code.sha], code.rdjson()

    def subjects(self, write):
        """A thread or a mutation is resent also when it goes out in another batch."""
        if write.path.endswith("/graphql"):
            mutations = re.findall(r"(\w+): (\w+)\(input", write.json["query"])
            return [(name, repr(write.json["variables"][alias])) for alias, name in mutations]
        if write.method == "POST" and b"finding-thread" in write.body:
            return [("create", repr(flaw)) for flaw, _ in flaws_in(write.body.decode())]
        return super().subjects(write)

    def race(self, storm, rng, racers):
        """The second pipeline may be for a newer push, and may write at the same time as the first."""
        if rng.random() < 0.3:
            self.push(rng)
        if rng.random() < 0.6:
            return super().race(storm, rng, racers)
        self.abreast, writing = True, threading.Event()
        front = racers.enter_context(Front(self.forge))

        def call(run):
            front.inject(before=writing.set)
            front.faults.insert(0, front.faults.pop())
            try:
                return self.call(run)
            finally:
                writing.set()

        racer = threading.Thread(target=self.racing_run, args=(front, rng, call))
        racer.start()
        racers.callback(front.settle)
        racers.callback(racer.join)
        writing.wait()
        return None

    # What people do.

    def meddle(self, rng):
        action = rng.choice((self.push, self.push, self.resolve, self.interfere))
        return lambda: action(rng), action == self.push and rng.random() < 0.7

    def threads(self):
        return _of_kind(self.pull.comments(), "finding-thread")

    def push(self, rng):
        with self.people:
            code = self.author.write(rng)
            code.sha, self.code = self.pull.push(dict.fromkeys(self.code.files) | code.files), code
            self.story.append(f"the author makes {code}")

    def resolve(self, rng):
        # On Gitea, a finding that is on no line is a plain comment, which nobody can resolve or reply to.
        if threads := [thread for thread in self.threads() if is_open(thread) and thread.thread]:
            thread = rng.choice(threads)
            self.pull.resolve(REVIEWER, thread.id)
            self.dismissed.add(thread.id)
            if self.running or self.held:
                self.contested.add(thread.id)
            self.count("dismissed")
            self.story.append(f"a person resolves {thread.id}, {_flaw(thread)}")

    def interfere(self, rng):
        comments = self.pull.comments()
        if not (threads := _of_kind(comments, "finding-thread")):
            return
        thread = rng.choice([*threads, *filter(is_open, threads * 3)])
        what = rng.choice(
            ("reply", "unresolve", "delete", "copy", "replace", "copy summary", "delete summary")
        )
        self.story.append(f"a person does '{what}' with {thread.id}, {_flaw(thread)}")
        if what == "reply" and thread.thread:
            self.pull.reply(AUTHOR, thread.id, rng.choice(("Why?", thread.body)))
        if what == "unresolve" and (resolved := [each for each in threads if each.resolved_by]):
            self.pull.resolve(AUTHOR, (thread := rng.choice(resolved)).id, False)
        if what in ("copy", "replace"):
            with self.people:
                self.pull.resolve(AUTHOR, self.pull.comment(AUTHOR, thread.body, PATH, 1))
        if what in ("delete", "replace"):
            self.pull.delete(thread.id)
        if what in ("unresolve", "delete", "replace"):
            self.dismissed.discard(thread.id)
        for summary in _of_kind(comments, "summary-comment")[:1]:
            if what == "copy summary":
                self.pull.comment(AUTHOR, summary.body)
            if what == "delete summary":
                self.pull.delete(summary.id)

    # What must hold.

    def after(self, run, clean=False):
        fired = run.storm.fired
        self.provoked |= bool(fired & {"late", "race"})
        comments = self.observe()
        # No listing can show what a racer does after it, nor an old answer what happened since.
        blind = self.abreast or ("lag" in fired and fired & {"person", "race"})
        if run.result and run.result.verified and not blind:
            self.check_success(run.task, comments)
        elif clean:
            self.violate("stuck", run.said)
        if clean and not self.held:
            self.provoked = False
        self.abreast = False
        if self.land():
            self.observe()

    def notice(self, counter, key):
        if (counter, key) not in self.noticed:
            self.noticed.add((counter, key))
            self.count(counter)

    def observe(self):
        """What holds at every moment, wherever a run was cut off."""
        comments = self.pull.comments()
        threads = _of_kind(comments, "finding-thread")
        now = list(map(_describe, threads))
        self.story += [f"    now {thread}" for thread in now if thread not in self.shown]
        self.shown = now
        for thread in threads:
            if thread.id in self.dismissed and (is_closed(thread) or not thread.resolved_by):
                self.dismissed.remove(thread.id)
                if thread.id in self.contested:
                    self.count("overtaken")
                else:
                    self.violate("lost", f"The bot undid a person's resolution of {_describe(thread)}.")
            if thread.resolved_by == BOT and not is_closed(thread) and thread.id not in self.noticed:
                self.noticed.add(thread.id)
                if not self.provoked:
                    self.violate("inherited", f"{_describe(thread)} looks dismissed, and nobody did that.")
        if not self.held:
            self.contested.clear()
        self.check_duplicates(comments)
        return comments

    def check_duplicates(self, comments):
        """Only a race or a late write may leave two comments for one thing."""
        first, ever = {}, self.posted
        for comment in _of_kind(comments, "finding-thread") + _of_kind(comments, "summary-comment"):
            new, key = comment.id not in ever, "summary"
            ever.add(comment.id)
            if "summary-comment" not in comment.body:
                # An ambiguous twin may get a successor, which opens before the old thread closes.
                flaw, push = flaws_in(comment.body)[0]
                key = flaw if self.plain(flaw) else (flaw, push)
            if is_open(comment) and first.setdefault(key, comment) is not comment and new:
                if self.provoked:
                    self.count("passing")
                else:
                    self.violate("unprovoked", f"Comment {comment.id} duplicates {first[key].id}.")

    def plain(self, flaw):
        """Whether the flaw has never had a twin in its own function."""
        return not any(flaw._replace(turn=1) in code.flaws for code in self.author.pushes)

    def check_success(self, code, comments):
        self.count("checked")
        threads = _of_kind(comments, "finding-thread")
        opened = list(filter(is_open, threads))
        dismissed = [thread for thread in threads if thread.id in self.dismissed]
        wanted = Counter(flaw.text for flaw in code.flaws)
        for text, number in Counter(_flaw(thread).text for thread in opened).items():
            if number > wanted[text]:
                counter = "duplicates" if wanted[text] else "false_success"
                self.violate(counter, f"{number} open threads for {wanted[text]} findings of {text}.")
        if self.world.can_resolve and any(is_closed(t) and not t.resolved_by for t in threads):
            self.violate("false_success", "A thread is only half closed.")
        self.check_cover(code, comments, opened, dismissed)
        for old in dismissed:
            for new in opened:
                if new.id > old.id and _flaw(new) == _flaw(old):
                    if self.plain(_flaw(old)):
                        self.violate("lost", f"{_describe(new)} repeats {_describe(old)}.")
                    else:
                        self.notice("asked_again", new.id)
        summaries = _of_kind(comments, "summary-comment")
        if len(summaries) > 1:
            self.violate("duplicates", f"There are {len(summaries)} summaries.")
        elif (code.flaws or summaries) and not any(code.sha[:7] in summary.body for summary in summaries):
            self.violate("false_success", "The summary is missing, or is of another commit.")

    def check_cover(self, code, comments, opened, dismissed):
        """Every finding has an open thread, or a person has dismissed that very finding.

        Identical lines in a row cannot be told apart, so a row needs as many threads as it has lines.
        """
        own = Counter(_flaw(thread).row for thread in opened + dismissed)
        for flaw in (flaw for flaw in code.flaws if own[flaw.row] <= flaw.turn):
            resolved = (c for c in comments if c.resolved_by and not is_closed(c) and flaws_in(c.body))
            inherited = any(_flaw(comment).name == flaw.name for comment in resolved)
            self.violate("inherited" if inherited else "false_success", f"{flaw} has no thread of its own.")


def _describe(thread):
    flaw, push = flaws_in(thread.body)[0]
    state = " noted" * is_closed(thread) + (
        f" resolved by {thread.resolved_by}" if thread.resolved_by else ""
    )
    return f"thread {thread.id} ({flaw} of push {push}{state})"
