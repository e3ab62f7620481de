"""Public keys, signatures and checkpoints."""

import re
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from .encoding import Mismatch, require


def base64(data: bytes) -> str:
    return b64encode(data).decode()


def from_base64(written: str, length: int) -> bytes:
    data = b64decode(written, validate=True)
    require(len(data) == length and base64(data) == written, f"{written} is not {length} bytes")
    return data


class Key(NamedTuple):
    origin: str
    public: bytes

    @property
    def id(self) -> bytes:
        return sha256(self.origin.encode() + b"\n\1" + self.public).digest()[:4]

    @property
    def text(self) -> str:
        return "+".join([self.origin, self.id.hex(), base64(b"\1" + self.public)])

    def signed(self, message: str, signature: str) -> bool:
        data = from_base64(signature, 68)
        try:
            Ed25519PublicKey.from_public_bytes(self.public).verify(data[4:], message.encode())
        except InvalidSignature:
            return False
        return data[:4] == self.id


def parse_key(written: str) -> Key:
    origin, _, public = written.split("+", 2)
    key = Key(origin, from_base64(public, 33)[1:])
    require(key.text == written, f"{written} is not a public key")
    return key


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes
    signature: str

    @property
    def body(self) -> str:
        return f"{self.origin}\n{self.size}\n{base64(self.root)}\n"

    @property
    def text(self) -> str:
        return f"{self.body}\n— {self.origin} {self.signature}\n"

    def is_signed_by(self, key: Key) -> bool:
        return key.origin == self.origin and key.signed(self.body, self.signature)


def parse_checkpoint(written: str) -> Checkpoint:
    found = re.fullmatch(r"(\S+)\n(0|[1-9][0-9]*)\n(\S+)\n\n— \1 (\S+)\n", written)
    if found is None:
        raise Mismatch("a checkpoint is not five lines with one signature")
    return Checkpoint(found[1], int(found[2]), from_base64(found[3], 32), found[4])
