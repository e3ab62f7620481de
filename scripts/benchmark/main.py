"""Bills a made-up month, and prints each time as a ratio to another from the same run."""

import argparse
import os
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import book
from advice import find_advice
from age import after_two_years
from console import console_pages
from four_steps import beside_zen
from ingest import over_http
from lines import many_lines
from posts import many_posts
from rich import rich_book
from sizes import a_hundred_times, ten_times
from small_files import small_files
from timing import Bench, close_and_replay, require, require_same_prices
from wide import ten_times_as_wide
from workers import two_workers
from year import query_a_year


def beside_duckdb(bench: Bench) -> None:
    def one_round() -> list[float]:
        draft, query = bench.afresh(), bench.duckdb()
        require_same_prices(draft, query)
        return [draft.seconds, query["seconds"], draft.peak_mib, draft.output["evaluations"]]

    ours, theirs, peak_mib, evaluations = bench.medians(one_round)
    records, store = bench.records, bench.folder / ".chargebook"
    csv_bytes = (bench.folder / "usage.csv").stat().st_size
    stored = book.folder_bytes(store)
    with closing(sqlite3.connect(store / "store.db")) as database:
        query = "SELECT sum(length(packed)) FROM blobs WHERE kind = 'result'"
        audit = database.execute(query).fetchone()[0]
    print(f"CSV to stored draft   {ours:.2f} s, {ours / theirs:.2f} times DuckDB's {theirs:.2f} s")
    print(f"Records a second      {records / ours:,.0f}")
    print(f"Evaluations a second  {evaluations / ours:,.0f}")
    print(f"Peak memory           {peak_mib:.0f} MiB")
    print(f"Audit bytes a record  {audit / records:.1f}")
    print(f"Store bytes a record  {stored / records:.1f}, {stored / csv_bytes:.2f} times the CSV's")


def replay(bench: Bench) -> None:
    def one_round() -> list[float]:
        bench.afresh()
        return [step.seconds for step in close_and_replay(bench)]

    close, _, again = bench.medians(one_round)
    print(
        f"Replay                {again:.2f} s, {again / close:.2f} times the close's {close:.2f} s"
    )


def threads(bench: Bench) -> None:
    def one_round() -> list[float]:
        one, two = (bench.afresh("--threads", count) for count in "12")
        require(one.output == two.output, "one thread's draft and two threads'")
        return [one.seconds, two.seconds]

    one, two = bench.medians(one_round)
    print(f"Two threads           {one / two:.2f} times the speed of one")


def one_more_day(bench: Bench) -> None:
    bench, whole = replace(bench, folder=bench.folder / "daily"), bench.folder
    book.write_daily(bench.folder, whole)
    last = max((bench.folder / "usage").iterdir())

    def one_round() -> list[float]:
        full = bench.afresh()
        held = last.rename(bench.folder / "held")
        bench.afresh()
        held.rename(last)
        more = bench.chargebook("run", book.PERIOD)
        require(more.output == full.output, "a draft made in two steps and one made at once")
        return [more.seconds, full.seconds]

    more, full = bench.medians(one_round)
    print(f"One more day          {more:.2f} s, {more / full:.2f} times the full draft")


PARTS = {
    "zen": beside_zen,
    "duckdb": beside_duckdb,
    "rich": rich_book,
    "replay": replay,
    "threads": threads,
    "day": one_more_day,
    "http": over_http,
    "workers": two_workers,
    "posts": many_posts,
    "age": after_two_years,
    "large": ten_times,
    "huge": a_hundred_times,
    "wide": ten_times_as_wide,
    "query": query_a_year,
    "advice": find_advice,
    "lines": many_lines,
    "files": small_files,
    "console": console_pages,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch, "book")).resolve()
        folder.mkdir(parents=True)
        bench = Bench(str(arguments.binary.resolve()), folder, arguments.records, arguments.repeats)
        book.write(folder, bench.records)
        print(f"{bench.records:,} records, {os.cpu_count()} cores, medians of {bench.repeats} runs")
        for part in arguments.only:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
