"""Everything that forgeonce knows about forges.

`protocols` and `records` are the interface. Each kind of forge is a package that implements it, and is listed
in `registry`.
"""
