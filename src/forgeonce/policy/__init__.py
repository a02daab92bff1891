"""The target branch's policy, and what it makes of a merge request.

`load` reads the policy files, and `language/` compiles them into `Policies`. `judge` fetches the `facts` that
their rules need, `changed_files` hands each file to `apply_rules` as it arrives, and `decide` sums up. Those
last two are pure, so `offline/` runs them with no forge. `drift` tells whether a judgement still holds.

`load` and `judge` are on the path of every run, so they import the rest only once a policy exists.
"""
