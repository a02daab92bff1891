"""Everything that forgeonce knows about forges.

`protocols` and `records` are the interface. Each kind of forge is a package that implements it, describes
itself in a `spec`, and is listed in `registry`. `address` and `tokens` find a forge and its token by those
specs. The packages build on `adapter`, `comparing` and `paging`.
"""
