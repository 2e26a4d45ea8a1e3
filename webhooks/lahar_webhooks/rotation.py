"""When a certificate is replaced, trusted and served. No I/O.

A new one is first trusted, then served, and only later is the old one no longer trusted. So whichever of the two a
replica serves in between, the API server accepts it.
"""

from collections.abc import Sequence
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from lahar_webhooks.certificates import Certificate

# For every API server to take up a changed registration.
SETTLE_SECONDS = 3.0
# For every replica to move on to the new certificate.
OVERLAP_SECONDS = 600.0
_RENEW_AFTER = 2 / 3


def is_due(certificate: Certificate, now: datetime) -> bool:
    leaf = certificate.leaf
    start, end = leaf.not_valid_before_utc, leaf.not_valid_after_utc
    return now >= start + (end - start) * _RENEW_AFTER


def bundle_for(authority: bytes, registered: Sequence[bytes], *, trusted_for: float) -> bytes:
    """Return what the API server is to trust, given the bundles that it has and how long they have had `authority`."""
    kept = registered if trusted_for < OVERLAP_SECONDS else ()
    return b"".join(sorted({each for bundle in (authority, *kept) for each in _split(bundle)}))


def _split(bundle: bytes) -> list[bytes]:
    try:
        return [each.public_bytes(Encoding.PEM) for each in x509.load_pem_x509_certificates(bundle)]
    except ValueError:
        return []  # It vouches for nobody.
