"""Everything that forgeonce knows about forges.

`protocols` and `records` are the interface, to which `archive`, `repo_settings` and `webhooks` add optional
parts. Each kind of forge is a package that implements it, describes itself in a `spec`, and is listed in
`registry`. `address` and `tokens` find a forge and its token by those specs.

The packages build on `adapter/`, `paging` and `codeowners/`, and each has the same three folders:
`conversations/`, `merging/` and `hosting/`. `memory` is a forge that sends no request.
"""
