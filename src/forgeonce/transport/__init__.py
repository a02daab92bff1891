"""Sending requests, and what became of each write.

`client` sends them. It waits as `throttling` tells it to, and trusts the certificates that `tls` finds.
`outcomes` has the records that come back, and is the only module here that pure code may import.
"""
