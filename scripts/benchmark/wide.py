"""A book ten times as wide: more cost centers, steps, pools and filters."""

from dataclasses import replace

import book
from timing import Bench, require_same_prices

UNIT_TEAMS = 19


def rules(units: int) -> str:
    """Each unit has 20 cost centers, counting itself, a cluster, a pool and four steps."""
    text = book.head('usage = ["usage.csv"]', units * UNIT_TEAMS, units)
    for unit in (f"unit-{number:02}" for number in range(units)):
        own, cluster = f'for = "{unit}"\n', f'match = {{ cluster = "{unit}" }}\n'
        steps = [
            ("rate", "rate-card", own + book.rates("gpu")),
            ("spot", "spot-discount", cluster + "params = { discount = 0.6 }"),
            ("commit", "commit-discount", own + 'params = { sku = "H100", gpus = 2, price = 1.9 }'),
            ("split", "activity-based", own + "params = { drivers = { gpu_hours = 1 } }"),
        ]
        text += "".join(book.step(f"{unit}-{name}", it, unit, rest) for name, it, rest in steps)
    return text


def of_units(bench: Bench, units: int, records: int) -> Bench:
    bench = replace(bench, folder=bench.folder / f"wide-{units}-{records}", records=records)
    bench.folder.mkdir()
    (bench.folder / "book.toml").write_text(rules(units))
    book.write_usage(bench.folder / "usage.csv", records, units * UNIT_TEAMS, units)
    return bench


def ten_times_as_wide(bench: Bench) -> None:
    sizes = [(250, bench.records), (25, bench.records // 10), (25, bench.records)]
    books = [of_units(bench, units, records) for units, records in sizes]
    queries = [own.duckdb("gpu") for own in books]

    def one_round() -> list[float]:
        figures = []
        for own, query in zip(books, queries, strict=True):
            draft = own.afresh()
            require_same_prices(draft, query)
            figures += [draft.seconds, draft.output["evaluations"]]
        return figures

    seconds, evaluations, *others = bench.medians(one_round)
    print(f"5,000 cost centers    {seconds:.2f} s for {evaluations:,.0f} evaluations")
    for usage, (time, made) in [("a tenth of the", others[:2]), ("the same", others[2:])]:
        ratios = f"{seconds / time:.2f} times the time, {evaluations / made:.2f} the evaluations"
        print(f"  Beside 500 with {usage} records: {ratios}")
