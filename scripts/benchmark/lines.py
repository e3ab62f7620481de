"""A month of two million lines: the time and the peak memory of each command, in each format."""

import csv
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import book
from timing import Bench, require

FORMATS = ("table", "json", "csv")
# The team and the cents of a line, or of a team's whole bill.
Charge = tuple[str, int]


@dataclass
class Month:
    bench: Bench
    lines: int
    # By team, in cents.
    bills: Counter[str]


def rules(steps: int, dollars: int) -> str:
    """Each step charges an hour one cent more than the step before."""
    text = 'dimensions = ["job"]\n' + book.head('usage = ["usage.csv"]', book.TEAMS, book.UNITS)
    for step in range(steps):
        rates = f'params = {{ rates = [{{ sku = "*", price = {dollars}.{step:02} }}] }}'
        text += book.step(f"rate-{step}", "rate-card", "gpu", rates)
    return text


def write_month(bench: Bench, lines: int, steps: int) -> Month:
    """Each record is an hour of a job of its own, and so makes a line in each step."""
    bench = replace(bench, folder=bench.folder / f"lines-{lines}-{steps}", records=lines // steps)
    shutil.rmtree(bench.folder, ignore_errors=True)
    bench.folder.mkdir()
    (bench.folder / "book.toml").write_text(rules(steps, 2))
    cents_an_hour = sum(200 + step for step in range(steps))
    bills: Counter[str] = Counter()
    with (bench.folder / "usage.csv").open("w") as out:
        out.write("id,start,end,sku,cost_center,gpu_count,label.job\n")
        for number in range(bench.records):
            day = f"{book.PERIOD}-{1 + number * 30 // bench.records:02}"
            team, gpus = f"team-{number % book.TEAMS:03}", 1 + number % 7
            out.write(f"r{number},{day}T10:00Z,{day}T11:00Z,H100,{team},{gpus},job-{number:08}\n")
            bills[team] += gpus * cents_an_hour
    return Month(bench, bench.records * steps, bills)


def cents(amount: str) -> int:
    return int(amount.replace(",", "").replace(".", ""))


def json_lines(text: Iterable[str]) -> Iterator[Charge]:
    """The output has a field on each row, so it need not be held whole."""
    team = None
    for row in text:
        if row.startswith('      "cost_center": '):
            team = row.split('"')[3]
        elif team and row.startswith('      "amount": '):
            yield team, cents(row.split('"')[3])
            team = None


def printed_charges(path: Path, form: str, has_lines: bool) -> Iterator[Charge]:
    with path.open() as text:
        if form == "json":
            yield from json_lines(text)
        elif form == "csv":
            yield from ((row["cost_center"], cents(row["amount"])) for row in csv.DictReader(text))
        else:
            # A line starts with its id, and a bill with its team.
            place = 1 if has_lines else 0
            for cells in map(str.split, text):
                if len(cells) > place + 1 and cells[place].startswith("team-"):
                    yield cells[place], cents(cells[-1])


def measured(month: Month, *arguments: str) -> list[float]:
    """Its seconds and its peak MiB. Its output is left in the file `printed`."""
    bench = month.bench
    return list(bench.measured(bench.folder / "printed", bench.binary, *arguments))


def checked(month: Month, form: str, command: str) -> list[float]:
    figures = measured(month, "--format", form, command, book.PERIOD)
    has_lines = form != "table" or command == "statement"
    bills: Counter[str] = Counter()
    count = 0
    for team, amount in printed_charges(month.bench.folder / "printed", form, has_lines):
        bills[team] += amount
        count += 1
    require(bills == month.bills, f"the teams' bills in the {form} of {command}")
    require(count == month.lines or not has_lines, f"the lines in the {form} of {command}")
    return figures


def billed(month: Month, form: str) -> list[float]:
    """The seconds and the peak MiB of a run, a close and a statement, in a new store."""
    shutil.rmtree(month.bench.folder / ".chargebook", ignore_errors=True)
    return [it for command in ("run", "close", "statement") for it in checked(month, form, command)]


def audit_and_reprice(month: Month, steps: int) -> None:
    """Once, on the closed month. The new prices change every line."""
    figures = {
        "bundle": measured(month, "bundle", book.PERIOD, "-o", "month.zip"),
        "replay": measured(month, "replay", "month.zip"),
        "verify": measured(month, "verify"),
    }
    (month.bench.folder / "book.toml").write_text(rules(steps, 4))
    restate = ["restate", book.PERIOD, "--reprice", "--reason", "two dollars more"]
    figures["restate"] = measured(month, "--format", "csv", *restate)
    more: Counter[str] = Counter()
    for team, amount in printed_charges(month.bench.folder / "printed", "csv", has_lines=True):
        more[team] += amount
    cents_an_hour = sum(200 + step for step in range(steps))
    due = {team: bill // cents_an_hour * 200 * steps for team, bill in month.bills.items()}
    require(more == due, "the teams' corrections")
    print("  " + ", ".join(f"{it} {s:.1f} s {mib:.0f} MiB" for it, (s, mib) in figures.items()))


def many_lines(bench: Bench) -> None:
    """Each is run once, since peak memory hardly varies, and a round takes minutes."""
    lines = 2 * bench.records
    for steps in (1, 8):
        tenth = write_month(bench, lines // 10, steps)
        # The first round compiles the policy.
        billed(tenth, "json")
        tenth_seconds = billed(tenth, "json")[::2]
        month = write_month(bench, lines, steps)
        print(
            f"{month.lines:,} lines       of {month.bench.records:,} records: run, close, statement"
        )
        for form in FORMATS:
            figures = billed(month, form)
            pairs = zip(figures[::2], figures[1::2], strict=True)
            print(f"  {form:5} " + ", ".join(f"{s:.1f} s {mib:.0f} MiB" for s, mib in pairs))
            if form == "json":
                ratios = (f"{a / b:.1f}" for a, b in zip(figures[::2], tenth_seconds, strict=True))
                print(f"        {', '.join(ratios)} times the time of a tenth of the lines")
        audit_and_reprice(month, steps)
        for own in (tenth, month):
            shutil.rmtree(own.bench.folder)
