"""The four price steps of the fuller book, by DuckDB, with no audit and nothing stored."""

import sys

from rival import USAGE_FILE, print_totals

QUERY = f"""
WITH usage AS (
    SELECT cost_center, sku, class, isodow(start) <= 5 AND hour(start) BETWEEN 9 AND 17 AS is_peak,
           sum(gpu_count * gpu_fraction * date_diff('second', start, "end")) AS gpu_seconds,
           sum(energy_kwh) AS energy_kwh
    FROM {USAGE_FILE} GROUP BY ALL
), priced AS (
    SELECT *, gpu_seconds * price AS rate,
           CASE WHEN is_peak THEN gpu_seconds * price * 0.25 ELSE 0 END AS peak
    FROM usage JOIN prices USING (sku)
)
SELECT cost_center, sum(rate), sum(peak),
       sum(CASE WHEN class = 'spot' THEN -(rate + peak) * discount ELSE 0 END),
       sum(energy_kwh) * 1.4 * 0.12 * 3600
FROM priced GROUP BY cost_center, sku
"""

if __name__ == "__main__":
    print_totals(QUERY, sys.argv[1], ["gpu"])
