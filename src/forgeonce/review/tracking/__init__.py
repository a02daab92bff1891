"""Which thread belongs to which finding, and what became of those that have none. Pure.

Start at `keying`, which gives each finding the key of its thread. It relies on the others:

- `anchor` keeps a finding's fingerprint in its marker.
- `pairing` matches those fingerprints with today's, and `covering` says whether a dismissal still applies.
- `first_keys` and `first_identity` do the same for anchors of the first version.
- `succession` and `silencing` say which of the threads that are left over were not fixed.
"""
