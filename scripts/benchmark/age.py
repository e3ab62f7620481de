"""An ingest and a run in the 25th month of a book, beside the same in its third."""

import os
import shutil
from dataclasses import replace
from itertools import islice

import book
from timing import Bench, require

# Both books end with the same month, which is April.
PERIODS = [f"{2024 + (3 + month) // 12}-{(3 + month) % 12 + 1:02}" for month in range(25)]


def aged(bench: Bench, months: int) -> Bench:
    """A book in which all but the last month are closed, each with records of its own."""
    own = replace(bench, folder=bench.folder / f"month-{months}")
    book.write_without_usage(own.folder, PERIODS[-months:], bench.records)
    april = (bench.folder / "usage.csv").read_bytes()
    for period in PERIODS[-months:-1]:
        (own.folder / f"{period}.csv").write_bytes(book.moved_to(period, april))
        own.chargebook("ingest", f"{period}.csv")
        (own.folder / f"{period}.csv").unlink()
        own.chargebook("close", period)
    (own.folder / ".chargebook").rename(own.folder / "aged")
    return own


def last_month(bench: Bench) -> tuple[list[float], str]:
    """The times of the first day's file, of the rest and of a run, on a copy of the store."""
    store = bench.folder / ".chargebook"
    shutil.rmtree(store, ignore_errors=True)
    shutil.copytree(bench.folder / "aged", store)
    # Else the first commit would wait for the whole copy to reach the disk.
    os.sync()
    loads = [bench.chargebook("ingest", f"../{name}") for name in ("day.csv", "rest.csv")]
    draft = bench.chargebook("run", book.PERIOD)
    require(draft.output["records"] == bench.records, "records billed")
    return [step.seconds for step in [*loads, draft]], draft.output["digest"]


def after_two_years(bench: Bench) -> None:
    with (bench.folder / "usage.csv").open("rb") as rows:
        header = next(rows)
        day = b"".join(islice(rows, bench.records // 30))
        (bench.folder / "day.csv").write_bytes(header + day)
        (bench.folder / "rest.csv").write_bytes(header + rows.read())
    books = [aged(bench, 25), aged(bench, 3)]

    def one_round() -> list[float]:
        (old, old_digest), (young, young_digest) = map(last_month, books)
        require(old_digest == young_digest, "the two books' digests")
        return old + young

    seconds = bench.medians(one_round)
    print("Month 25, beside month 3:")
    names = ["An ingest of one day", "An ingest of the other 29", "A run"]
    for name, old, young in zip(names, seconds[:3], seconds[3:], strict=True):
        print(f"  {name}: {old:.2f} s, {old / young:.2f} times")
