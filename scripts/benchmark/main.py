"""Bills a made-up month from CSV to stored draft, beside DuckDB's totals from the same file."""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from statistics import median
from typing import Any

import book


@dataclass
class Timed:
    seconds: float
    peak_bytes: int
    output: Any


def timed(command: list[str], folder: Path) -> Timed:
    """Runs a whole process that prints JSON."""
    environment = {**os.environ, "CHARGEBOOK_KEYS": str(folder / "keys")}
    with tempfile.TemporaryFile() as out:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, cwd=folder, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
        out.seek(0)
        unit = 1 if sys.platform == "darwin" else 1024
        return Timed(seconds, usage.ru_maxrss * unit, json.load(out))


def check_equal(statement: dict[str, Any], theirs: dict[str, str]) -> None:
    ours: dict[str, Decimal] = {}
    for line in statement["lines"]:
        if line["step"].endswith(("-rate", "-spot")):
            team = line["cost_center"]
            ours[team] = ours.get(team, Decimal(0)) + Decimal(line["amount"])
    if not ours or ours != {team: Decimal(total) for team, total in theirs.items()}:
        sys.exit("Chargebook and DuckDB disagree on the teams' price totals")


def result_bytes(store: Path) -> int:
    with closing(sqlite3.connect(store)) as database:
        query = "SELECT sum(length(packed)) FROM blobs WHERE kind = 'result'"
        return int(database.execute(query).fetchone()[0])


def measure(binary: str, folder: Path, records: int, repeats: int) -> None:
    chargebook = [binary, "--format", "json"]
    rival = [sys.executable, str(Path(__file__).with_name("rival.py").resolve()), "usage.csv"]
    store = folder / ".chargebook"
    drafts, queries = [], []
    # The first round fills the file cache and the cache of compiled policies, and is not counted.
    for _ in range(repeats + 1):
        shutil.rmtree(store, ignore_errors=True)
        drafts.append(timed([*chargebook, "run", book.PERIOD], folder))
        queries.append(timed(rival, folder).output)
        check_equal(drafts[-1].output, queries[-1]["totals"])
    ours = median(draft.seconds for draft in drafts[1:])
    theirs = median(query["seconds"] for query in queries[1:])
    evaluations = drafts[-1].output["evaluations"]
    csv_bytes = (folder / "usage.csv").stat().st_size
    stored = sum(file.stat().st_size for file in store.iterdir())
    print(f"{records:,} records, {evaluations:,} evaluations, {os.cpu_count()} cores")
    print(f"The teams' price totals are equal. Times are medians of {repeats} runs.")
    print(f"CSV to stored draft   {ours:.2f} s, {ours / theirs:.2f} times DuckDB's {theirs:.2f} s")
    print(f"Records a second      {records / ours:,.0f}")
    print(f"Evaluations a second  {evaluations / ours:,.0f}")
    print(f"Peak memory           {max(draft.peak_bytes for draft in drafts) / 2**20:.0f} MiB")
    print(f"Audit bytes a record  {result_bytes(store / 'store.db') / records:.1f}")
    print(
        f"Store bytes a record  {stored / records:.1f}, "
        f"{stored / csv_bytes:.2f} times the CSV's {csv_bytes / records:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch, "book")).resolve()
        folder.mkdir(parents=True)
        book.write(folder, arguments.records)
        measure(str(arguments.binary.resolve()), folder, arguments.records, arguments.repeats)


if __name__ == "__main__":
    main()
