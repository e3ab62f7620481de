"""Closes and bundles a month of a public production trace, and replays it in an empty folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path


def main() -> None:
    binary, shared = (Path(argument).resolve() for argument in sys.argv[1:])
    case = tomllib.loads((shared / "cases/core/production-trace.toml").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        book, desk = Path(scratch, "book"), Path(scratch, "desk")
        (book / "usage").mkdir(parents=True)
        desk.mkdir()
        for name, text in case["files"].items():
            (book / name).write_text(text)
        for name, source in case["data"].items():
            shutil.copyfile(shared / "data" / source, book / name)

        def run(folder: Path, *arguments: str) -> dict[str, str]:
            environment = {**os.environ, "CHARGEBOOK_KEYS": str(folder / "keys")}
            command = [str(binary), "--format", "json", *arguments]
            result: dict[str, str] = json.loads(
                subprocess.check_output(command, cwd=folder, env=environment)
            )
            return result

        digest = run(book, "close", "2026-05")["digest"]
        key = run(book, "bundle", "2026-05", "-o", str(desk / "may.zip"))["key"]
        shutil.rmtree(book)
        if run(desk, "replay", "may.zip", "--key", key)["digest"] != digest:
            sys.exit("The replay's digest is not the close's.")
        print("The production trace closes, bundles and replays.")


if __name__ == "__main__":
    main()
