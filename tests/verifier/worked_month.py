"""Closes the book of docs/worked-month.md, and compares the page's bytes with the bundle's."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .bundle import Bundle
from .check import Verified
from .encoding import Mismatch, hash_of, require
from .month import Blobs
from .movements import encode_movements, line_id, line_id_input
from .replay import Replay
from .run import encode_calendar
from .worked_log import ACTOR, example_listings, example_quotes

PAGE = Path(__file__).resolve().parents[2] / "docs" / "worked-month.md"
PERIOD = "2026-02"


def blocks(page: str, attribute: str) -> dict[str, str]:
    """The fenced blocks that have the attribute, by its value."""
    return dict(re.findall(rf"^```\w+ {attribute}=(\S+)\n(.*?)^```$", page, re.M | re.S))


def listed_bytes(listing: str) -> bytes:
    data = b""
    for row in listing.splitlines():
        digits, _, times = row.partition("#")[0].partition("x")
        data += bytes.fromhex(digits) * int(times or 1)
    return data


def close(binary: Path, page: str, folder: Path) -> dict[str, Any]:
    """Writes the page's files and their bundle.zip into the folder, and returns the statement."""
    for name, content in blocks(page, "file").items():
        (folder / name).write_text(content)
    environment = {
        name: value
        for name, value in os.environ.items()
        if name == "CHARGEBOOK_CACHE" or not name.startswith("CHARGEBOOK_")
    }
    environment["CHARGEBOOK_KEYS"] = str(folder / "keys")
    environment["CHARGEBOOK_ACTOR"] = ACTOR

    def chargebook(*words: str) -> str:
        command = [str(binary), "--format", "json", *words]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    statement: dict[str, Any] = json.loads(chargebook("close", PERIOD))
    chargebook("bundle", PERIOD, "--output", "bundle.zip")
    return statement


def compare_listings(page: str, verified: Verified, blobs: Blobs) -> None:
    run = verified.run
    allocate, price = run.calls
    expected = {
        "rules": blobs(run.rules),
        "facts": blobs(run.facts),
        "usage": blobs(run.usage[0]),
        "price-request": verified.requests[price.id],
        "price-response": blobs(price.response),
        "allocate-request": verified.requests[allocate.id],
        "movements": encode_movements(run.movements, layout=run.engine),
        "line-id": line_id_input(run.calendar.period, run.movements.lines[0]),
    }
    listed = {name: listed_bytes(listing) for name, listing in blocks(page, "bytes").items()}
    for name, data in expected.items():
        require(listed[name] == data, f"the listing `{name}` should be {data.hex(' ')}")
    starts_calendar = encode_calendar(run.calendar).startswith(listed["calendar-start"])
    require(starts_calendar, "the listing `calendar-start` differs")
    digest = hash_of(listed["digest-start"] + listed["movements"])
    require(digest == verified.digest, "the listing `digest-start` differs")


def compare_log(page: str, bundle: Bundle) -> None:
    expected = example_listings(bundle)
    for name, data in expected.items():
        listed = listed_bytes(blocks(page, "bytes")[name])
        require(listed == data, f"the listing `{name}` should be {data.hex(' ')}")
    for quoted in example_quotes(bundle, expected["header"]):
        require(quoted in page, f"the page should quote {quoted}")


def check(binary: Path, folder: Path) -> None:
    page = PAGE.read_text(encoding="utf-8")
    statement = close(binary, page, folder)
    replay = Replay(Bundle(folder / "bundle.zip"))
    (verified,) = replay.check().values()
    compare_listings(page, verified, replay.blob)
    compare_log(page, replay.bundle)
    first_id = line_id(verified.run.calendar.period, verified.run.movements.lines[0])
    require(first_id == statement["lines"][0]["id"], "the statement has another line id")
    require(verified.digest == statement["digest"], "the statement has another digest")
    for quoted in (first_id, verified.digest):
        require(f"`{quoted}`" in page, f"the page should quote {quoted}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="verifier.worked_month", description=__doc__)
    parser.add_argument("binary", type=Path, help="the path of the chargebook program")
    binary = parser.parse_args().binary.resolve()
    try:
        with TemporaryDirectory() as folder:
            check(binary, Path(folder))
    except Mismatch as mismatch:
        sys.exit(f"error: {mismatch}")


if __name__ == "__main__":
    main()
