"""The certificate authorities that this machine's variables name, for a sandbox or a build to trust too."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

# Between them, these reach OpenSSL, uv, requests, curl, Node.js, npm, pip and git.
VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def trusted_certificates() -> bytes:
    """One PEM file, with the public authorities too. Empty where no variable names any."""
    places = [os.environ.get(name, "") for name in VARIABLES]
    places += os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)
    return _bundle(tuple(dict.fromkeys(filter(None, places))))


@cache
def _bundle(places: tuple[str, ...]) -> bytes:
    named = [certificate for place in places for certificate in _certificates_in(Path(place))]
    if not named:
        return b""
    import certifi

    public = _certificates_in(Path(certifi.where()))
    return b"\n".join(dict.fromkeys([*named, *public])) + b"\n"


def _certificates_in(place: Path) -> list[bytes]:
    """Those in a file or a folder. Nothing else is taken, since a PEM file may also hold a private key."""
    found = []
    files = sorted(place.glob("*")) if os.path.isdir(place) else [place]
    for file in files:
        with suppress(OSError):
            if file.is_file():
                found += _CERTIFICATE.findall(file.read_bytes())
    return found
