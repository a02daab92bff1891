"""Which thread belongs to which finding. Pure.

`keying` pairs the two through `forgeonce.matching`, by the fingerprint that `anchor` keeps in each marker.
`succession` says which of the threads that are left over were replaced, and not fixed. `first_keys` and
`first_identity` read the anchors of the first version.
"""
