"""The same price totals from the same file, by DuckDB, with no audit and nothing stored."""

import json
import sys
import time
from decimal import ROUND_HALF_EVEN, Decimal

import duckdb

from book import PRICES

USAGE_FILE = """read_csv(?, header = true, auto_detect = false, columns = {
    id: 'VARCHAR', start: 'TIMESTAMP', "end": 'TIMESTAMP', sku: 'VARCHAR',
    cost_center: 'VARCHAR', gpu_count: 'INTEGER', gpu_fraction: 'DECIMAL(4,3)',
    class: 'VARCHAR', utilization: 'DECIMAL(3,2)', energy_kwh: 'DECIMAL(9,3)',
    workload: 'VARCHAR', cluster: 'VARCHAR'})"""

QUERY = f"""
WITH usage AS (
    SELECT cost_center, sku, class,
           sum(gpu_count * gpu_fraction * date_diff('second', start, "end")) AS gpu_seconds
    FROM {USAGE_FILE} GROUP BY ALL
)
SELECT cost_center, sum(gpu_seconds * price),
       sum(CASE WHEN class = 'spot' THEN -gpu_seconds * price * discount ELSE 0 END)
FROM usage JOIN prices USING (sku) GROUP BY cost_center, pool, sku
"""


def print_totals(query: str, file: str, pools: list[str]) -> None:
    """Prints the query's time, and each team's total with every line rounded once. A row of the
    query is a team and some of its lines, each 3,600 times as large."""
    connection = duckdb.connect()
    connection.execute(
        "CREATE TABLE prices (pool TEXT, sku TEXT, price DECIMAL(6,2), discount DECIMAL(3,2))"
    )
    for pool in pools:
        prices, discount = PRICES[pool]
        for sku, price in prices.items():
            connection.execute(
                "INSERT INTO prices VALUES (?, ?, ?, ?)", [pool, sku, price, discount]
            )
    started = time.perf_counter()
    rows = connection.execute(query, [file]).fetchall()
    seconds = time.perf_counter() - started
    totals: dict[str, Decimal] = {}
    for team, *lines in rows:
        for line in lines:
            amount = (line / 3600).quantize(Decimal("0.01"), ROUND_HALF_EVEN)
            totals[team] = totals.get(team, Decimal(0)) + amount
    print(json.dumps({"seconds": seconds, "totals": totals}, default=str))


if __name__ == "__main__":
    print_totals(QUERY, sys.argv[1], sys.argv[2:] or list(PRICES))
