"""SSH keys, in the forms that OpenSSH reads."""

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat


def generate_private_key() -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def public_key_of(private_key: str) -> str:
    """Return the line for `authorized_keys`. Raise ValueError if the key cannot be read."""
    is_openssh = "BEGIN OPENSSH PRIVATE KEY" in private_key
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        # Nothing is signed with it here, and validating a large key takes seconds.
        key = load(private_key.encode(), password=None, unsafe_skip_rsa_key_validation=True)
        return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode() + "\n"
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("--ssh-private-key is not a PEM or OpenSSH private key without a passphrase") from None
