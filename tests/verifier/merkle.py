"""RFC 6962 trees."""

from collections.abc import Sequence
from hashlib import sha256

from .encoding import require


def leaf_hash(item: bytes) -> bytes:
    return sha256(b"\0" + item).digest()


def join(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def left_size(size: int) -> int:
    return 1 << (size - 1).bit_length() - 1


def root(hashes: Sequence[bytes]) -> bytes:
    if len(hashes) < 2:
        return hashes[0] if hashes else sha256().digest()
    left = left_size(len(hashes))
    return join(root(hashes[:left]), root(hashes[left:]))


def proven_root(leaf: bytes, place: int, size: int, path: Sequence[bytes]) -> bytes:
    """The root that an inclusion proof leads to."""
    require(place < size and (size > 1) == bool(path), "an inclusion proof has another length")
    if size == 1:
        return leaf
    left = left_size(size)
    if place < left:
        return join(proven_root(leaf, place, left, path[:-1]), path[-1])
    return join(path[-1], proven_root(leaf, place - left, size - left, path[:-1]))
