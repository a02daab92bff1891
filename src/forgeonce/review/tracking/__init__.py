"""Which thread belongs to which finding, and what became of those that have none. Pure.

Start at `keying`, which gives each finding the key of its thread. It relies on the others:

- `anchor` keeps a finding's fingerprint in its marker.
- `pairing` matches those fingerprints with today's, and `covering` says whether a dismissal still applies.
- `lookalikes` keeps a thread from a twin that was there all along, and `rows` deals with identical lines.
- `v1_keys` and `v1_identity` do the same for the anchors that the first release wrote.
- `succession` and `silencing` say which of the threads that are left over were not fixed.
"""
