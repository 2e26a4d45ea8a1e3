"""The certificate by which the API server knows the admission server."""

import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from prometheus_client import Gauge

EXPIRY = Gauge("lahar_certificate_expiry_timestamp_seconds", "When the served certificate expires.", ["secret"])


_CLOCK_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Certificate:
    """In PEM, as ca.crt, tls.crt and tls.key of a TLS Secret."""

    authority: bytes
    chain: bytes
    key: bytes = field(repr=False)

    @property
    def leaf(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.chain)

    def expect_trusted_for(self, host: str) -> None:
        """Shake hands in memory as the API server would, and raise ValueError with the cause if that fails."""
        try:
            serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self.load_into(serving)
            calling = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            calling.load_verify_locations(cadata=self.authority.decode())
            calling.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            calling.hostname_checks_common_name = False
            there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
            client = calling.wrap_bio(back, there, server_hostname=host)
            for side in (client, serving.wrap_bio(there, back, server_side=True), client):
                with suppress(ssl.SSLWantReadError):
                    side.do_handshake()
        except ssl.SSLCertVerificationError as error:
            raise ValueError(error.verify_message) from error
        except (ssl.SSLError, TypeError, ValueError) as error:
            raise ValueError(
                f"it needs a certificate, its key without a password, and ca.crt, in PEM: {error}"
            ) from error

    def load_into(self, context: ssl.SSLContext) -> None:
        """Serve this certificate on new connections. Those that are open carry on."""
        with tempfile.NamedTemporaryFile() as file:  # OpenSSL takes only a path.
            file.write(self.key + b"\n" + self.chain)
            file.flush()
            context.load_cert_chain(file.name, password="")  # Or it would prompt for one.


def issue_certificate(hosts: Sequence[str], lifetime: timedelta = timedelta(days=365)) -> Certificate:
    """Make an authority and one certificate. The authority's key is thrown away, so it can sign no other."""
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    authority_name = _name("Lahar admission authority")
    now = datetime.now(UTC)

    def draft(subject: x509.Name, public_key: ec.EllipticCurvePublicKey) -> x509.CertificateBuilder:
        return x509.CertificateBuilder(
            authority_name, subject, public_key, x509.random_serial_number(), now - _CLOCK_SKEW, now + lifetime
        ).add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)

    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    authority = (
        draft(authority_name, authority_key.public_key())
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(authority_key, hashes.SHA256())
    )
    server = (
        draft(_name("Lahar admission"), key.public_key())
        .add_extension(x509.SubjectAlternativeName([_alternative_name(host) for host in hosts]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Certificate(authority.public_bytes(_PEM), server.public_bytes(_PEM), private)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
