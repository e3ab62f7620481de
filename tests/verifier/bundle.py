"""A bundle's members. No other module knows the layout of the zip file."""

import re
from pathlib import Path
from zipfile import ZipFile

from zstandard import ZstdDecompressor

from . import merkle
from .checkpoint import from_base64, parse_checkpoint
from .encoding import Mismatch, hash_of, require
from .log import Log

FORMATS = Path(__file__).resolve().parents[2] / "docs" / "formats.md"
FOLDERS = {"blobs/", "proofs/", "stamps/"}


def specified_note() -> bytes:
    _, rest = FORMATS.read_bytes().split(b"```text member=README.txt\n")
    return rest.partition(b"```")[0]


class Bundle:
    """A bundle whose log is sound, and is the one that its checkpoints sign."""

    def __init__(self, path: Path) -> None:
        with ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name not in FOLDERS]
            self.members = {name: archive.read(name) for name in names}
        require(len(names) == len(self.members), "two members have one name")
        self.unread = set(names)
        label = self.member("bundle.txt").decode()
        found = re.fullmatch(r"chargebook bundle ([12])\n([0-9]{4})-(0[1-9]|1[0-2])\n", label)
        if found is None:
            raise Mismatch("bundle.txt does not name a known format and a month")
        self.format = int(found[1])
        self.period = int(found[2]) * 12 + int(found[3]) - 1
        require(self.member("README.txt") == specified_note(), "README.txt is not the fixed note")
        self.checkpoint = parse_checkpoint(self.member("checkpoint.txt").decode())
        self.log = Log(self.member("log.bin"), self.blob)
        self.log.check(self.checkpoint)
        require(self.checkpoint.size == len(self.log.headers), "the checkpoint lacks some leaves")
        is_plain = len(self.log.plain) == len(self.log.headers)
        require(self.format == 2 or is_plain, "a bundle of format 1 has a sealed leaf")
        self.check_stamped_checkpoints()

    def member(self, name: str) -> bytes:
        require(name in self.members, f"the member {name} is missing")
        self.unread.discard(name)
        return self.members[name]

    def blob(self, name: str) -> bytes:
        plain = ZstdDecompressor().decompress(self.member(f"blobs/{name}.zst"))
        require(hash_of(plain) == name, f"blob {name} has another hash")
        return plain

    def check_stamped_checkpoints(self) -> None:
        """The tokens themselves are left to `openssl ts -verify`."""
        for name in self.members:
            if name.startswith("stamps/") and name.endswith(".txt"):
                checkpoint = parse_checkpoint(self.member(name).decode())
                require(name == f"stamps/{checkpoint.size}.txt", f"{name} is of another size")
                self.log.check(checkpoint)
                self.member(f"stamps/{checkpoint.size}.tst")

    def check_proof(self, index: int) -> None:
        *lines, rest = self.member(f"proofs/{index}.txt").decode().split("\n")
        path = [from_base64(line, 32) for line in lines]
        root = merkle.proven_root(self.log.hashes[index], index, self.checkpoint.size, path)
        require(root == self.checkpoint.root and not rest, f"the proof of leaf {index} is false")

    def check_nothing_else(self) -> None:
        require(not self.unread, f"nothing refers to the members {sorted(self.unread)}")
