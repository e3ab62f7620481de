"""A month that came as many small posts, beside the same records in one load."""

import shutil
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import book
from service import serving
from timing import Bench, Timed, require

POST_RECORDS = 20
NEXT_PERIOD = "2026-05"
DATABASE = "sqlite://store/store.db"


def new_book(bench: Bench, name: str) -> Bench:
    own = replace(bench, folder=bench.folder / name)
    book.write_without_usage(own.folder, [book.PERIOD, NEXT_PERIOD], own.records)
    (own.folder / "store").mkdir()
    own.chargebook("--db", DATABASE, "policy", "upgrade")
    return own


def send(bench: Bench, usage: Path, records_in_post: int) -> float:
    """Gives the seconds that a post took on average."""
    added = posts = 0
    with serving(bench, DATABASE) as api, usage.open("rb") as rows:
        header = next(rows)
        started = time.perf_counter()
        while body := b"".join(islice(rows, records_in_post)):
            added += api.call("/usage", header + body)["loaded"][0]["added"]
            posts += 1
        seconds = time.perf_counter() - started
    require(added == bench.records, "records taken in")
    return seconds / posts


def first_run(bench: Bench) -> tuple[Timed, int]:
    """Runs on a copy of the store, and gives that copy's size afterwards too."""
    copy = bench.folder / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(bench.folder / "store", copy)
    draft = bench.chargebook("--db", "sqlite://copy/store.db", "run", book.PERIOD)
    return draft, book.folder_bytes(copy)


def next_bundle_bytes(bench: Bench, usage: Path) -> int:
    def chargebook(*arguments: str) -> Timed:
        return bench.chargebook("--db", DATABASE, *arguments)

    chargebook("close", book.PERIOD)
    chargebook("ingest", str(usage))
    digest = chargebook("close", NEXT_PERIOD).output["digest"]
    key = chargebook("bundle", NEXT_PERIOD, "-o", "next.zip").output["key"]
    replayed = bench.chargebook("replay", "next.zip", "--key", key).output
    require(replayed["digest"] == digest, "the next month's replay")
    return (bench.folder / "next.zip").stat().st_size


def many_posts(bench: Bench) -> None:
    bench = replace(bench, folder=bench.folder / "posts", records=bench.records * 2 // 5)
    posted, whole = new_book(bench, "posted"), new_book(bench, "whole")
    usage, next_usage = bench.folder / "usage.csv", bench.folder / "next.csv"
    book.write_usage(usage, bench.records)
    # The next month is small, so that what it inherits shows.
    book.write_usage(next_usage, POST_RECORDS, month=5)
    post_seconds = send(posted, usage, POST_RECORDS)
    send(whole, usage, bench.records)
    loaded = book.folder_bytes(posted.folder / "store") / book.folder_bytes(whole.folder / "store")

    def one_round() -> list[float]:
        (many, many_bytes), (one, one_bytes) = first_run(posted), first_run(whole)
        require(many.output["digest"] == one.output["digest"], "the two drafts' digests")
        return [many.seconds, one.seconds, many_bytes / one_bytes]

    many, one, stored = bench.medians(one_round)
    bundles = [next_bundle_bytes(own, next_usage) for own in (posted, whole)]
    posts = bench.records // POST_RECORDS
    print(
        f"{posts:,} posts of {POST_RECORDS}    {post_seconds * 1000:.1f} ms each. Beside one load:"
    )
    print(f"  The store: {loaded:.2f} times before a run, {stored:.2f} times after")
    print(f"  A run: {many:.2f} s, {many / one:.2f} times")
    print(f"  The next month's bundle: {bundles[0]:,} bytes, {bundles[0] / bundles[1]:.2f} times")
