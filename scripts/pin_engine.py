"""Pins a released engine version: scripts/pin_engine.py VERSION CHARGEBOOK [SEED...]

CHARGEBOOK is the release's binary. It runs each case in tests/cases, and closes a copy of each
draft. Each SEED is a folder that the simulation left on SQLite under CHARGEBOOK_KEEP_SEEDS, such
as seed-7. tests/pins/README.md describes what is written.
"""

import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parent.parent / "tests"
NEVER_ACCEPTED = {"policy_failed", "unrated", "no_rate", "unapproved"}


class Pins:
    def __init__(self, binary: str, scratch: Path, archive: zipfile.ZipFile) -> None:
        self.binary = binary
        self.scratch = scratch
        self.archive = archive
        self.blobs: set[str] = set()
        self.digests: dict[str, list[str]] = {}

    def call(self, *words: str | Path) -> Any:
        """The command's JSON, or None if it printed none."""
        environment = {
            **os.environ,
            "CHARGEBOOK_KEYS": str(self.scratch / "keys"),
            "CHARGEBOOK_ACTOR": "pins",
        }
        command = [self.binary, "--format", "json", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
        return json.loads(done.stdout) if done.stdout.startswith("{") else None

    def add_blob(self, name: str, packed: bytes) -> None:
        if name not in self.blobs:
            self.blobs.add(name)
            self.archive.writestr(name, packed)

    def add_bundle(self, name: str, period: str, *store: str | Path) -> None:
        path = self.scratch / "bundle.zip"
        path.unlink(missing_ok=True)
        self.call(*store, "bundle", period, "--output", path)
        digests = [run["digest"] for run in self.call("replay", path)["runs"]]
        if digests in self.digests.values():
            return
        self.digests[name] = digests
        with zipfile.ZipFile(path) as bundle:
            blobs = [member for member in bundle.namelist() if member.startswith("blobs/")]
            for member in bundle.namelist():
                if member in blobs:
                    self.add_blob(member, bundle.read(member))
                else:
                    self.archive.writestr(f"{name}/{member}", bundle.read(member))
            self.archive.writestr(f"{name}/blobs.txt", "\n".join(blobs))

    def add_draft(self, name: str, book: Path, statement: Any) -> None:
        copy = self.scratch / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(book, copy)
        period = statement["period"]
        kinds = {blocker["kind"] for blocker in statement["blockers"]} - NEVER_ACCEPTED
        close = ["close", period, "--reason", "pinned", *(f"--accept={kind}" for kind in kinds)]
        # A book's first close needs --first if an earlier month has facts.
        closed = self.call("-C", copy, *close) or self.call("-C", copy, *close, "--first")
        if closed and closed["status"] == "closed":
            self.add_bundle(name, period, "-C", copy)
            return
        # A draft that cannot be closed has no bundle, so its store is kept.
        self.digests[name] = [statement["digest"], statement["tenant"], period]
        sqlite3.connect(book / ".chargebook/store.db").execute(
            "VACUUM INTO ?", [str(copy / "kept.db")]
        )
        self.archive.write(copy / "kept.db", f"{name}/store.db")

    def add_case(self, path: Path) -> None:
        case = tomllib.loads(path.read_text())
        book = Path(tempfile.mkdtemp(dir=self.scratch))
        for number, step in enumerate(case["do"]):
            files = {**(case["files"] if number == 0 else {}), **step.get("files", {})}
            for file, text in files.items():
                (book / file).parent.mkdir(parents=True, exist_ok=True)
                (book / file).write_bytes(text.encode())
            statement = self.call("-C", book, *shlex.split(step["command"]))
            name = f"{path.parent.name}.{path.stem}.{number}"
            # Other commands, such as `invoices` and `market`, print no run.
            if not statement or "digest" not in statement:
                continue
            if statement["status"] == "draft":
                self.add_draft(name, book, statement)
            else:
                self.add_bundle(name, statement["period"], "-C", book)

    def add_seed(self, folder: Path) -> None:
        tenant, path = folder.name, folder / "store.db"
        # A bundle may need a new signature.
        shutil.copytree(folder / "keys", self.scratch / "keys", dirs_exist_ok=True)
        # An archived month's bundle cannot be made from the store.
        query = "SELECT period FROM closings EXCEPT SELECT period FROM archives ORDER BY period"
        for (period,) in sqlite3.connect(path).execute(query).fetchall():
            self.add_bundle(
                f"{tenant}.{period}", period, "--db", f"sqlite://{path}", "--tenant", tenant
            )


def main() -> None:
    version, binary, *seeds = sys.argv[1:]
    # Mode x refuses to make a released version's pins again.
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(TESTS / f"pins/{version}.zip", "x", zipfile.ZIP_DEFLATED) as archive,
    ):
        pins = Pins(str(Path(binary).resolve()), Path(scratch), archive)
        for case in sorted(TESTS.glob("cases/*/*.toml")):
            pins.add_case(case)
        for seed in seeds:
            pins.add_seed(Path(seed).resolve())
    lines = [" ".join([name, *words]) + "\n" for name, words in pins.digests.items()]
    (TESTS / f"pins/{version}.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
