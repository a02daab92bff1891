"""Hashes that are stored on forges and in ledgers. Changing what this returns breaks them."""

import hashlib
from typing import Any

import rfc8785


def digest(purpose: str, value: Any) -> str:
    """`sha256:HEX` of a JSON value in canonical form (RFC 8785), under a prefix for its purpose."""
    return digest_canonical(purpose, rfc8785.dumps(value))


def digest_canonical(purpose: str, json: bytes) -> str:
    """The same, for JSON that is canonical already."""
    return digest_bytes(f"forgeonce/{purpose}/v1\n".encode() + json)


def digest_bytes(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()
