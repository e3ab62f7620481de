"""Usage over HTTP into PostgreSQL, beside psql's own copy of the same rows."""

import time

from service import postgres, serving
from timing import Bench, require

TABLE = """CREATE TABLE usage (id text PRIMARY KEY, start timestamptz, "end" timestamptz, sku text,
cost_center text, gpu_count integer, gpu_fraction numeric, class text, utilization numeric,
energy_kwh numeric, workload text, cluster text)"""


def send(bench: Bench, url: str) -> float:
    """Times the one request, to a new server on a new database."""
    # This puts the book's rules in force, and loads none of its files.
    bench.chargebook("--db", url, "policy", "upgrade")
    with serving(bench, url) as api:
        started = time.perf_counter()
        reply = api.call("/usage", (bench.folder / "usage.csv").read_bytes())
        seconds = time.perf_counter() - started
    require(reply["loaded"][0]["added"] == bench.records, "records taken in")
    return seconds


def over_http(bench: Bench) -> None:
    with postgres(bench) as server:

        def one_round() -> list[float]:
            server.psql("postgres", "CREATE DATABASE bench", "CHECKPOINT")
            ours = send(bench, server.url("bench"))
            server.psql("bench", TABLE, "CHECKPOINT")
            started = time.perf_counter()
            copied = server.psql("bench", "\\copy usage FROM 'usage.csv' CSV HEADER")
            theirs = time.perf_counter() - started
            require(copied.split() == ["COPY", str(bench.records)], "rows copied")
            server.psql("postgres", "DROP DATABASE bench WITH (FORCE)")
            return [ours, theirs]

        ours, theirs = bench.medians(one_round)
    print(f"HTTP into PostgreSQL  {ours:.2f} s, {theirs / ours:.2f} times the rate of \\copy")
