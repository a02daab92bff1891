"""Keeping merge requests reviewed. The `reconciler` learns from a delivery, or from a sweep and its
`tracker`, which ones need a run. The `queue` runs them, and `shares` keeps repositories fair to each other.
"""
