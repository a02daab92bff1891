"""A GitLab simulator over real HTTP. `state.Instance` and `state.Project` list its switches."""

from contextlib import contextmanager

from harness.gitlab.world import GitLabWorld


@contextmanager
def make_world(folder, prefix=""):
    """`prefix`, such as "/gitlab", mounts the installation under a sub-path."""
    world = GitLabWorld(folder, prefix)
    with world.front:
        yield world
