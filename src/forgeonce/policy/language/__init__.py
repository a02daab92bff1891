"""What a policy may say. `policy_file` is its shape, which `rules` checks and compiles.

Each rule's `require` becomes an `expression`, whose `syntax` tells which facts it needs.
"""
