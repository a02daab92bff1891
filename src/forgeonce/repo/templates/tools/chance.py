"""Gives this process a clock and random numbers that follow from the plan, so that runs agree."""

import hashlib
import os
import random

import time_machine


def fix(time: int, seed: str) -> None:
    """Call it before importing a library that may keep its own reference to `os.urandom`."""
    time_machine.travel(time, tick=False).start()
    random.seed(seed)
    # The second name is the one that `secrets` and `random.SystemRandom` call.
    os.urandom = random._urandom = _Stream(seed).read  # type: ignore[attr-defined]


class _Stream:
    """Bytes that cannot be foreseen without the seed, since a template may make a key of them."""

    def __init__(self, seed: str) -> None:
        self._seed, self._reads = seed, 0

    def read(self, size: int, /) -> bytes:
        self._reads += 1
        return hashlib.shake_256(f"{self._seed} {self._reads}".encode()).digest(size)
