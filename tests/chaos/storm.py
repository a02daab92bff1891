"""The faults of one run, and what the front saw of that run."""

from harness.front import Response

EFFECTS = ("applied", "lost", "late")
_ANSWERS = {"408": (408,), "5xx": (500, 502, 503, 504), "drop": ("drop",)}


class Storm:
    """Has a front to itself while it is entered. `forge` is the handler behind that front.

    A late write goes into `held` with the number of runs that end before it lands.
    """

    def __init__(self, front, forge, held, rng, writes):
        self.front, self.log = front, []
        self.aim = None  # Picks the write that faults strike, in place of chance.
        self.fired, self.story, self.errors = set(), [], []
        self._forge, self._held, self._rng, self._writes = forge, held, rng, writes
        self._spoiled, self._throttled, self._posthumous = [], [], []
        self._first_answers, self._stale_reads = {}, 0

    def __enter__(self):
        front = self.front
        self._outer = front.faults, front.log, front.handler
        front.faults, front.log, front.handler = [], self.log, self._handle
        return self

    def __exit__(self, *_):
        self.front.faults, self.front.log, self.front.handler = self._outer

    def _handle(self, request):
        if request.is_write:
            return self._forge(request)
        key = request.target, request.body
        if self._stale_reads > 0 and key in self._first_answers:
            self._stale_reads -= 1
            self.fire("lag", f"an old answer to {request.path}")
            return self._first_answers[key]
        response = self._forge(request)
        self._first_answers.setdefault(key, response)
        return response

    def fire(self, kind, text):
        self.fired.add(kind)
        self.story.append(f"{kind}: {text}")

    def _inject(self, kind, answer=None, effect="applied", action=None, **where):
        due = self._rng.choice(("this run", 1, 2, 2))

        def strike():
            request = fault.hits[-1]
            self.fire(kind, f"{effect}, {_name(request)}")
            if effect == "late":
                self.fire("late", f"due after {due}")
                self._hold(request, due)
            try:
                if action:
                    action()
            except Exception as error:  # This is the front's thread, where nobody would see it.
                self.errors.append(error)

        fault = self.front.inject(answer, "lost" if effect == "late" else effect, before=strike, **where)
        return fault

    def _hold(self, request, due):
        self._held.append(entry := [request, 1 if due == "this run" else due])
        if due == "this run":
            self.front.inject(
                when=lambda r: not r.is_write, before=lambda: land(self._held, entry, self._forge)
            )

    def _a_write(self):
        if self.aim:
            return {"when": self.aim}
        return {"skip": min(self._rng.randrange(self._writes), self._rng.randrange(self._writes + 1))}

    def _any_request(self):
        return {"when": lambda _: True, "skip": self._rng.randrange(4 * self._writes + 4)}

    def gateway(self):
        kind = self._rng.choice(list(_ANSWERS))
        answer, effect = self._rng.choice(_ANSWERS[kind]), self._rng.choice(EFFECTS)
        self._spoiled.append(self._inject(kind, answer, effect, **self._a_write()))

    def read(self):
        answer = self._rng.choice((408, 500, 502, 503, "drop"))
        where = {**self._any_request(), "when": lambda request: not request.is_write}
        self._inject("read", answer, "lost", times=self._rng.choice((1, 2, 4, 8)), **where)

    def throttle(self):
        answer = Response(429, {"message": "Slow down"}, {"Retry-After": "0"})
        where = self._rng.choice((self._a_write, self._any_request))()
        self._throttled.append(
            self._inject("throttle", answer, "lost", times=self._rng.randint(1, 3), **where)
        )

    def lag(self):
        """A repeated read gets the answer that it first got in this run, as from a lagging replica."""
        self._stale_reads = self._rng.choice((1, 2, 3, 6))

    def kill(self, sigkill=None):
        """With no process to kill, the run goes on, but nothing more of it reaches the forge."""
        where = self._rng.choice((self._a_write, self._a_write, self._any_request))()
        effect = self._rng.choice(EFFECTS if "when" not in where else EFFECTS[:2])
        fault = self._inject("sigkill" if sigkill else "kill", "drop", effect, sigkill, **where)
        silence = self.front.inject("drop", "lost", when=lambda _: fault.hits, times=float("inf"))
        self.front.faults.insert(0, self.front.faults.pop())
        self._spoiled.append(fault)
        self._posthumous = silence.hits

    def interlude(self, kind, action, anywhere=False):
        """Hold up a write, or any request, while something else happens on the forge."""
        self._inject(kind, action=action, **(self._any_request() if anywhere else self._a_write()))

    def risky_writes(self):
        """In order, the writes that may have landed, for all that their sender could know."""
        harmless = {id(request) for fault in self._throttled for request in fault.hits}
        harmless.update(map(id, self._posthumous))
        spoiled = {id(request) for fault in self._spoiled for request in fault.hits}
        return [
            request
            for request in self.log
            if request.is_write and id(request) not in harmless
            if id(request) in spoiled or not 400 <= (request.status or 0) < 500
        ]


def land(held, entry, forge):
    held[:] = [other for other in held if other is not entry]
    entry[0].status = forge(entry[0]).status


def _name(request):
    return f"{request.method} {request.path}"
