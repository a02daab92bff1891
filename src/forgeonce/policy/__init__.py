"""The target branch's policy, and what it makes of a merge request.

`load` reads the policy files, and `language/` compiles them into `Policies`. `judge` gets what their rules
need from `fetching` and `facts/`. `changed_files` hands each file to `apply_rules` as it arrives, and the
whole request to `request_rules`. Both make `checks`, which `decide` sums up. Those last four are pure, so
`offline/` runs them with no forge. `drift` tells whether a judgement still holds.

`load` and `judge` are on the path of every run, so they import the rest only once a policy exists.
"""
