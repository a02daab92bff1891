"""The certificates that the transport and git trust: the system's, and all that variables name."""

import os
import re
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from forgeonce.errors import InputError

_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "CI_SERVER_TLS_CA_FILE")
_SYSTEM_FILES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
# In the words of Python, and of curl with OpenSSL or GnuTLS.
_WRONG_NAME = re.compile(r"(?:Hostname|IP address) mismatch|certificate subject name")
_UNTRUSTED = re.compile(r"certificate verif(?:y|ication) failed|SSL certificate|server verification failed")


def named_authorities(env: Mapping[str, str]) -> tuple[Path, ...]:
    """Each file of certificates, or folder of them under hashed names, that the environment names."""
    folders = filter(os.path.isdir, env.get("SSL_CERT_DIR", "").split(os.pathsep))
    names = [*filter(None, map(env.get, _VARIABLES)), *folders]
    return tuple(dict.fromkeys(Path(os.path.realpath(name)) for name in names))


@cache
def client_context(authorities: tuple[Path, ...]) -> ssl.SSLContext:
    import httpx2

    context = httpx2.create_ssl_context(trust_env=False)
    # Like curl, trust a chain that ends at a named intermediate, and an authority that has no keyUsage.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    # Variables often name the system's own file, which is slow to load. macOS and Windows have not loaded it.
    system = Path(ssl.get_default_verify_paths().openssl_cafile).resolve()
    loaded = system if sys.platform == "linux" and system.is_file() else None
    for path in authorities:
        try:
            if path.is_dir():
                context.load_verify_locations(capath=path)
            elif path != loaded:
                context.load_verify_locations(cafile=path)
        except OSError as error:
            raise InputError(
                "bad_ca_bundle",
                f"Cannot load the certificates in {path}: {error}. Correct or unset whichever of "
                f"{', '.join(_VARIABLES)} names it.",
            ) from None
    return context


def joined_bundle(authorities: tuple[Path, ...]) -> bytes:
    """The system's roots and these, as the one file that git takes in place of its own."""
    system = filter(os.path.isfile, (*_SYSTEM_FILES, ssl.get_default_verify_paths().openssl_cafile))
    found: list[bytes] = []
    for path in (*map(Path, list(system)[:1]), *authorities):
        for file in sorted(path.glob("????????.[0-9]")) if path.is_dir() else [path]:
            with suppress(OSError):  # git may not need it, and says so if it does.
                found += _CERTIFICATE.findall(file.read_bytes())
    return b"".join(certificate + b"\n" for certificate in dict.fromkeys(found))


def with_advice(cause: str) -> str:
    """Why a connection failed, and the remedy if it was the certificate."""
    if _WRONG_NAME.search(cause):
        return f"{cause}. Use an address whose host is named in the server's certificate"
    if _UNTRUSTED.search(cause) and "expired" not in cause:
        return f"{cause}. If a private authority signed it, name that authority's PEM file in SSL_CERT_FILE"
    return cause
