"""Verifies every run in a bundle, or one run in a folder of plain blobs named by their hashes.

Prints a line for each run: its hash, period, engine version and digest. Exits with status 1 at
the first difference.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .bundle import unpack
from .check import blobs_in, verify
from .encoding import Mismatch, require


def report(folder: Path, runs: list[str]) -> None:
    require(bool(runs), "there is no run to verify")
    for run_hash in runs:
        verified = verify(blobs_in(folder), run_hash)
        year, month = divmod(verified.run.calendar.period, 12)
        print(run_hash, f"{year}-{month + 1:02}", verified.run.engine, verified.digest)


def main() -> None:
    parser = argparse.ArgumentParser(prog="verifier", description=__doc__)
    parser.add_argument("path", type=Path, help="a bundle, or a folder of blobs")
    parser.add_argument("runs", nargs="*", metavar="run", help="the hash of a run, for a folder")
    args = parser.parse_args()
    try:
        if args.path.is_dir():
            report(args.path, args.runs)
        else:
            with TemporaryDirectory() as folder:
                runs = unpack(args.path, Path(folder))
                report(Path(folder), args.runs or runs)
    except (Mismatch, UnicodeDecodeError) as mismatch:
        sys.exit(f"error: {mismatch}")


if __name__ == "__main__":
    main()
