"""Ten million records beside one million, and a hundred million beside ten."""

import shutil
from dataclasses import replace
from itertools import groupby

import book
from timing import Bench, close_and_replay, require, require_same_prices


def span_of(row: bytes) -> bytes:
    return b",".join(row.split(b",", 3)[1:3])


def multiplied(bench: Bench, times: int) -> Bench:
    """A cluster that is so many times as large. Each hour has the jobs of that many hours of the
    month, named apart. Copies of one hour would compress far better than real usage does."""
    large = replace(bench, folder=bench.folder / f"times-{times}", records=bench.records * times)
    large.folder.mkdir()
    book.write_rules_and_sheets(large.folder, book.rules(), [book.PERIOD], large.records)
    with (bench.folder / "usage.csv").open("rb") as rows:
        header = next(rows)
        hours = [(span, b"".join(own)) for span, own in groupby(rows, key=span_of)]
    with (large.folder / "usage.csv").open("wb") as out:
        out.write(header)
        for place, (span, _) in enumerate(hours):
            for copy in range(times):
                other_span, other = hours[(place + 173 * copy) % len(hours)]
                out.write(other.replace(other_span, span).replace(b"job-", b"j%02d-" % copy))
    return large


def compare(small: Bench, large: Bench) -> None:
    query = large.duckdb()

    def one_round() -> list[float]:
        few, many = small.afresh(), large.afresh()
        require(many.output["records"] == large.records, "records billed")
        require_same_prices(many, query)
        return [few.seconds, many.seconds, many.peak_mib]

    few, many, peak_mib = large.medians(one_round)
    stored = book.folder_bytes(large.folder / ".chargebook") / large.records
    close, bundle, replay = close_and_replay(large)
    print(f"{large.records:,} records  {many:.2f} s, {many / few:.2f} times that of a tenth")
    print(
        f"  Peak MiB: run {peak_mib:.0f}, close {close.peak_mib}, bundle {bundle.peak_mib}, "
        f"replay {replay.peak_mib}. Stored: {stored:.1f} bytes a record"
    )
    shutil.rmtree(large.folder)


def ten_times(bench: Bench) -> None:
    compare(bench, multiplied(bench, 10))


def a_hundred_times(bench: Bench) -> None:
    """It takes 200 bytes of disk for each record, and minutes for each round."""
    bench = replace(bench, repeats=min(bench.repeats, 3))
    small = multiplied(bench, 10)
    compare(small, multiplied(bench, 100))
    shutil.rmtree(small.folder)
