"""The log of docs/worked-month.md: a real part and header, with examples for what is random."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import merkle
from .bundle import Bundle
from .checkpoint import Checkpoint, Key, base64
from .encoding import Reader, derived_salt, hash_of, require, signed, uint

ACTOR = "ann"
USAGE_LEAF = 2
LEAF_SALT = "aa" * 32
LEAF_BODY = bytes.fromhex("bb" * 32)
MARCH_FIRST = 1_772_323_200_000_000
ORIGIN = "chargebook/" + "0" * 32
PRIVATE_KEY = bytes.fromhex("cc" * 32)


def replaced(data: bytes, real: bytes, example: bytes) -> bytes:
    require(data.count(real) == 1, f"{real.hex()} should come once in {data.hex()}")
    return data.replace(real, example)


def example_listings(bundle: Bundle) -> dict[str, bytes]:
    header = bundle.log.headers[USAGE_LEAF]
    ((_, part_hash),) = header.parts
    real_part = bundle.blob(part_hash)
    real_salt = real_part.partition(b"\n")[2][:32]
    part = replaced(real_part, real_salt, derived_salt(LEAF_SALT, uint(0)))

    read = Reader(bundle.member("log.bin"))
    item = [read.take(read.uint()) for _ in bundle.log.headers][USAGE_LEAF]
    item = replaced(item, signed(header.time), signed(MARCH_FIRST))
    item = replaced(item, bytes.fromhex(header.body), LEAF_BODY)
    item = replaced(item, bytes.fromhex(part_hash), bytes.fromhex(hash_of(part)))
    return {"part": part, "header": item}


def example_quotes(bundle: Bundle, header: bytes) -> list[str]:
    """The texts that the page must have: a leaf's hash, its proof, the key and the checkpoint."""
    hashes = [bytes([index]) * 32 for index in range(len(bundle.log.headers))]
    hashes[USAGE_LEAF] = merkle.leaf_hash(header)
    root = merkle.root(hashes)
    path = [hashes[3], merkle.root(hashes[:2]), hashes[4]]
    proven = merkle.proven_root(hashes[USAGE_LEAF], USAGE_LEAF, len(hashes), path)
    require(proven == root, "the example's proof leads to another root")

    private = Ed25519PrivateKey.from_private_bytes(PRIVATE_KEY)
    key = Key(ORIGIN, private.public_key().public_bytes_raw())
    unsigned = Checkpoint(ORIGIN, len(hashes), root, "")
    signature = base64(key.id + private.sign(unsigned.body.encode()))
    return [
        hashes[USAGE_LEAF].hex(),
        "".join(base64(node) + "\n" for node in path),
        key.text,
        unsigned._replace(signature=signature).text,
    ]
