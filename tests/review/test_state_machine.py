"""Random histories of pushes, people's actions, races and crashes."""

import contextlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness.reviewing import PATH, Case, is_closed, is_open, resent, source, subject
from harness.world import AUTHOR, REVIEWER
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from forgeonce import ForgeonceError, UnverifiedError

NAMES = st.sampled_from("abcd")


class History(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.front = world.front
        self.front.late.clear()
        self.case = Case(world, source("a", "b"))
        self.names, self.pushes, self.dismissed = ["a", "b"], 0, set()
        self.edited, self.shift, self.homes, self.indent = set(), 0, {}, "    "
        self.raced = False

    @rule(names=st.lists(NAMES, unique=True), edited=st.sets(NAMES), shift=st.integers(0, 3))
    def edit(self, names, edited, shift):
        self.names, self.edited, self.shift = names, edited, shift
        self._push()

    @rule(homes=st.dictionaries(NAMES, st.sampled_from([PATH, "shop/till.py"])))
    def move(self, homes):
        self.homes |= homes
        self._push()

    @rule(path=st.sampled_from(["shop/desk.py", "desk/till.py"]), indent=st.sampled_from(["  ", "\t"]))
    def rename_and_indent(self, path, indent):
        self.homes, self.indent = dict.fromkeys(self.names, path), indent
        self._push()

    def _push(self):
        self.pushes += 1
        files = dict.fromkeys(self.case.files.keys() - {"README.md"})
        for path in {PATH, *(self.homes.get(name, PATH) for name in self.names)}:
            here = [name for name in self.names if self.homes.get(name, PATH) == path]
            text = source(*(f"{name}, edited" if name in self.edited else name for name in here))
            files[path] = (
                "# Padding\n" * self.shift + text.replace("    ", self.indent) + f"# Push {self.pushes}\n"
            )
        self.case.push({path: text for path, text in files.items() if text or self.case.files[path]})

    @rule(name=NAMES)
    def dismiss(self, name):
        # A write that is still on its way may close the thread, which the person could not know.
        self.front.land_late()
        for thread in filter(is_open, self.case.threads(name)):
            self.case.pull.resolve(REVIEWER, thread.id)
            self.dismissed.add(thread.id)

    @rule(name=NAMES)
    def think_again(self, name):
        for thread in self.case.threads(name):
            if thread.resolved_by:
                self.case.pull.resolve(AUTHOR, thread.id, False)
                self.dismissed.discard(thread.id)

    @rule(name=NAMES)
    def delete(self, name):
        for thread in self.case.threads(name)[:1]:
            self.case.pull.delete(thread.id)
            self.dismissed.discard(thread.id)

    @rule(after=st.integers(0, 5))
    def crash(self, after):
        """To the forge, a kill is a run whose writes stop."""
        self._disturbed("drop", "lost", skip=after, times=999)

    @rule(
        answer=st.sampled_from([408, 502, "drop"]),
        effect=st.sampled_from(["applied", "lost", "late"]),
        write=st.integers(0, 4),
    )
    def bad_gateway(self, answer, effect, write):
        self._disturbed(answer, effect, skip=write)

    def _disturbed(self, *args, **how):
        self.front.reset()
        self.front.inject(*args, **how)
        with contextlib.suppress(UnverifiedError):
            self.case.run()
        assert resent(self.front.log) == []
        self.front.reset()

    @rule()
    def race(self):
        self.raced = True
        with ThreadPoolExecutor() as pool:
            for run in [pool.submit(self.case.run) for _ in range(2)]:
                assert isinstance(run.exception(), ForgeonceError | None)

    @rule()
    def clean_run(self):
        self.front.land_late()
        assert self.case.run().verified
        threads, opened = self.case.threads(), self.case.open_names()
        assert len(opened) == len(set(opened))
        assert set(opened) <= set(self.names)
        dismissed = {subject(t) for t in threads if t.id in self.dismissed and not is_closed(t)}
        assert set(self.names) <= set(opened) | dismissed
        # However a line has moved, there is one thread for it as it was written, and one for it as edited.
        lines = Counter(subject(thread) for thread in threads if "Duplicate of" not in thread.body)
        assert self.raced or max(lines.values(), default=0) <= 2
        assert len(self.case.summaries()) <= 1
        assert self.case.writes() == []

    @invariant()
    def dismissals_stand(self):
        for thread in self.case.threads() if self.dismissed else ():
            if thread.id in self.dismissed:
                assert (thread.resolved_by, is_closed(thread)) == (REVIEWER, False)

    def teardown(self):
        self.clean_run()


def test_every_history_converges(world):
    examples = 4 if world.site.kind == "gitea" else 20
    budget = settings(
        max_examples=examples,
        phases=[Phase.generate],
        stateful_step_count=14,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(world), settings=budget)
