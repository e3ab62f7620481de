"""Each file that is held whole, at its limit and at a quarter of that. Time should follow size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

import book
from book import PERIOD, TEAMS
from timing import Bench, require, totals

CURRENCIES = ("AUD", "CAD", "CHF", "EUR", "GBP", "JPY", "NOK", "SEK")
# What each team is charged for its one hour of usage.
PRICE = Decimal(2)
BY_HOURS = book.step("staff", "activity-based", "staff", "params = { drivers = { gpu_hours = 1 } }")
COSTS = 'costs = ["costs.csv"]'


def team(number: int) -> str:
    return f"team-{number % TEAMS:03}"


def hour(number: int) -> str:
    """An hour of the month's first 29 days."""
    return f"{PERIOD}-{1 + number // 24 % 29:02}T{number % 24:02}:00"


@dataclass
class Kind:
    # Nearly as many as the file may have, and a multiple of four times the teams.
    rows: int
    header: str
    row: Callable[[int], str]
    # For a file of that many rows, what a team with that number pays besides the price.
    besides: Callable[[int, int], Decimal]
    inputs: str
    steps: str = ""
    costs: str = ""


def nothing(_rows: int, _team: int) -> Decimal:
    return Decimal(0)


def a_dollar_a_row(rows: int, _team: int) -> Decimal:
    return Decimal(rows // TEAMS)


def driver_row(number: int) -> str:
    driver = f"d{number // TEAMS}" if number >= TEAMS else "headcount"
    return f"{driver},{team(number)},{1 + number % 2},{PERIOD}"


def rate_row(number: int) -> str:
    return f"{date(2026, 4, 1) + timedelta(days=number // 8)},{CURRENCIES[number % 8]},USD,1.5"


KINDS = {
    "capacity": Kind(
        3_500_000,
        "sku,gpus,from",
        lambda n: f"H100,{1 + n % 8},{PERIOD}-{1 + n % 30:02}",
        nothing,
        'capacity = ["file.csv"]',
    ),
    "costs": Kind(
        2_600_000,
        "period,pool,amount,description",
        lambda n: f"{PERIOD},staff,1,i{n}",
        a_dollar_a_row,
        'costs = ["file.csv"]',
        BY_HOURS,
    ),
    "drivers": Kind(
        2_600_000,
        "driver,cost_center,value,period",
        driver_row,
        lambda _, number: Decimal(1 + number % 2),
        f'drivers = ["file.csv"]\n{COSTS}',
        book.step("staff", "headcount-split", "staff"),
        f"period,pool,amount\n{PERIOD},staff,{TEAMS * 3 // 2}\n",
    ),
    "table": Kind(
        1_700_000, "key,value", lambda n: f"{n},x", nothing, 'tables = { any = "file.csv" }'
    ),
    "assets": Kind(
        200_000,
        "asset,pool,cost,in_service,life_months",
        lambda n: f"a{n},staff,12,2026-01-01,12",
        a_dollar_a_row,
        'assets = ["file.csv"]',
        BY_HOURS,
    ),
    "exchange rates": Kind(
        2_000_000,
        "date,from,to,rate",
        rate_row,
        lambda _rows, _team: Decimal("1.5"),
        f'exchange_rates = ["file.csv"]\n{COSTS}',
        BY_HOURS,
        f"period,pool,amount,currency\n{PERIOD},staff,{TEAMS},EUR\n",
    ),
    "credits": Kind(
        100_000,
        "credit,cost_center,amount,from",
        lambda n: f"c{n},{team(n)},0.01,{PERIOD}-01",
        lambda rows, _: Decimal("-0.01") * (rows // TEAMS),
        'credits = ["file.csv"]',
    ),
    # Every bid wins an hour at the reserve. The usage is on the last day, which no bid covers.
    "bids": Kind(
        100_000,
        "cost_center,from,until,gpus,price",
        lambda n: f"{team(n)},{hour(n % 690)},{hour(n % 690 + 1)},1,{1 + n % 9}",
        a_dollar_a_row,
        'tables = { bids = "file.csv" }',
        book.step(
            "auction",
            "auction",
            "gpu",
            'for = "company"\nparams = { sku = "H100", gpus = 100000, reserve = 1 }',
        ),
    ),
}


def write(bench: Bench, name: str, rows: int) -> Bench:
    kind = KINDS[name]
    bench = replace(bench, folder=bench.folder / f"{name}-{rows}")
    bench.folder.mkdir()
    rate = f'params = {{ rates = [{{ sku = "*", price = {PRICE} }}] }}'
    text = book.head(f'usage = ["usage.csv"]\n{kind.inputs}', TEAMS, book.UNITS)
    text += book.step("rate", "rate-card", "gpu", rate) + kind.steps
    (bench.folder / "book.toml").write_text(text)
    span = f"{PERIOD}-30T10:00Z,{PERIOD}-30T11:00Z"
    usage = "".join(f"r{number},{span},H100,{team(number)}\n" for number in range(TEAMS))
    (bench.folder / "usage.csv").write_text("id,start,end,sku,cost_center\n" + usage)
    if kind.costs:
        (bench.folder / "costs.csv").write_text(kind.costs)
    with (bench.folder / "file.csv").open("w") as out:
        out.write(kind.header + "\n")
        out.writelines(kind.row(number) + "\n" for number in range(rows))
    return bench


def one_round(kind: Kind, books: dict[int, Bench]) -> list[float]:
    seconds = []
    for rows, own in books.items():
        draft = own.afresh()
        due = {team(number): PRICE + kind.besides(rows, number) for number in range(TEAMS)}
        require(totals(draft.output["lines"]) == due, f"the teams' bills with {kind.header}")
        seconds.append(draft.seconds)
    return seconds


def small_files(bench: Bench) -> None:
    """With fewer than a million records, the files are smaller in proportion."""
    for name, kind in KINDS.items():
        scaled = kind.rows * min(bench.records, 1_000_000) // 1_000_000
        quarter = max(scaled // 4 // TEAMS, 1) * TEAMS
        books = {rows: write(bench, name, rows) for rows in (quarter, 4 * quarter)}
        small, full = bench.medians(partial(one_round, kind, books))
        mib = (books[4 * quarter].folder / "file.csv").stat().st_size / 2**20
        size = f"{4 * quarter:,} rows, {mib:.0f} MiB"
        print(f"{name.capitalize():21} {full:.2f} s for {size}: {full / small:.1f} times a quarter")
