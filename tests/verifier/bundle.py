"""Unpacks a bundle's blobs. No other module knows the layout of the zip file."""

from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from zstandard import ZstdDecompressor

from .encoding import hash_of, require


def unpack(bundle: Path, folder: Path) -> list[str]:
    """Writes each plain blob under its hash in `folder`, and returns the hashes of the runs."""
    runs = []
    with ZipFile(bundle) as archive:
        for member in map(PurePosixPath, archive.namelist()):
            if member.match("blobs/*.zst"):
                plain = ZstdDecompressor().decompress(archive.read(str(member)))
                require(hash_of(plain) == member.stem, f"{member} has another hash")
                (folder / member.stem).write_bytes(plain)
                if plain.startswith(b"chargebook/run/"):
                    runs.append(member.stem)
    return sorted(runs)
