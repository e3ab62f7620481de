"""A year's query, beside one month's draft and beside DuckDB on the year's Parquet export."""

import calendar
import subprocess
import sys
import time
from dataclasses import replace
from decimal import Decimal

import duckdb

import book
from timing import Bench, require

YEAR = "2026-01..2026-12"


def write_year(bench: Bench) -> None:
    """Closes twelve months. Each has as many records as April, of jobs of its own."""
    periods = [f"2026-{month:02}" for month in range(1, 13)]
    book.write_without_usage(bench.folder, periods, bench.records)
    for month, period in enumerate(periods, start=1):
        days = min(calendar.monthrange(2026, month)[1], 30)
        book.write_usage(bench.folder / f"{period}.csv", bench.records, month=month, days=days)
        bench.chargebook("ingest", f"{period}.csv")
        (bench.folder / f"{period}.csv").unlink()
        bench.chargebook("close", period)


def query_a_year(bench: Bench) -> None:
    year = replace(bench, folder=bench.folder / "year")
    write_year(year)
    export = [year.binary, "export", "costs", YEAR, "-o", "costs.parquet"]
    subprocess.run(export, cwd=year.folder, env=year.environment(), stderr=sys.stdout, check=True)
    by_workload = (
        "SELECT workload, sum(amount) AS amount, sum(gpu_hours), sum(direct), sum(shared) "
        f"FROM '{year.folder / 'costs.parquet'}' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100"
    )

    def one_round() -> list[float]:
        teams = year.chargebook("query", YEAR, "--by", "cost_center,sku")
        workloads = year.chargebook("query", YEAR, "--by", "workload", "--top", "100")
        started = time.perf_counter()
        theirs = duckdb.connect().sql(by_workload).fetchall()
        rival_seconds = time.perf_counter() - started
        ours = [(row["workload"], Decimal(row["amount"])) for row in workloads.output["rows"][:-1]]
        require(ours == [row[:2] for row in theirs], "the dearest workloads")
        require(teams.output["total"] == workloads.output["total"], "the year's total")
        return [teams.seconds, workloads.seconds, rival_seconds, bench.afresh().seconds]

    teams, workloads, rival, draft = bench.medians(one_round)
    print(f"A year by team, SKU   {teams:.2f} s, {teams / draft:.2f} times a draft's {draft:.2f} s")
    print(
        f"A year by workload    {workloads:.2f} s, {workloads / draft:.2f} times a draft, "
        f"{workloads / rival:.2f} times DuckDB's {rival:.2f} s"
    )
