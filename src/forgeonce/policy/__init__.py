"""The target branch's policy, and what it makes of a merge request.

`load` and `judge` are on the path of every run, so they import the rest only once a policy exists.
"""
