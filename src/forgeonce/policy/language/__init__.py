"""What a policy may say. `policy_file` is its shape, which `rules` checks and compiles.

Each rule's `require` becomes an `expression`, which may call `functions`, and whose `syntax` tells which
facts it needs. `globs`, `fact_settings` and `source_settings` cover the keys `paths`, `facts` and `reports`.
"""
