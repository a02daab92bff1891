"""A simulated GitHub Enterprise Server. Its switches are the attributes of `state.State`."""

from contextlib import contextmanager

from harness.github.world import GitHubWorld


@contextmanager
def make_world(folder):
    world = GitHubWorld(folder)
    with world.front:
        yield world
