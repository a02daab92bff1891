"""The target branch's policy, and what it makes of a merge request.

`load` reads the policy files, and `language/` compiles them into `policies`. `judge` gets what their rules
need from `fetching` and `facts/`. `changed_files` hands each file to `applying/` as it arrives, which holds
the rules against the file's `changes/`. `decide` sums up the checks that result. Those last three are pure,
so `offline/` runs them with no forge. `drift` tells whether a judgement still holds.

`load` and `judge` are on the path of every run, so they import the rest only once a policy exists.
"""
