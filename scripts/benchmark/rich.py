"""A fuller book on less tidy data: seven steps, random ids and 20,000 workloads."""

import random
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import book
import four_steps
from timing import Bench, decimals, require, totals

WORKLOADS = 20_000


def write_usage(path: Path, tidy: Path) -> None:
    """Each record gets a random id, and a workload that is drawn from its team's."""
    dice = random.Random(20)
    with tidy.open() as rows, path.open("w") as out:
        out.write(next(rows))
        for row in rows:
            _, *cells, _, cluster = row.split(",")
            workload = f"{cells[3]}-job-{dice.randrange(WORKLOADS // book.TEAMS)}"
            out.write(
                ",".join([str(uuid.UUID(int=dice.getrandbits(128))), *cells, workload, cluster])
            )


def rich_book(bench: Bench) -> None:
    rich = replace(bench, folder=bench.folder / "rich")
    rich.folder.mkdir()
    write_usage(rich.folder / "usage.csv", bench.folder / "usage.csv")
    rules = book.head(book.INPUTS, book.TEAMS, book.UNITS) + four_steps.steps() + book.later_steps()
    book.write_rules_and_sheets(rich.folder, rules, [book.PERIOD], rich.records)
    rival = str(Path(__file__).with_name("rich_rival.py").resolve())

    def one_round() -> list[float]:
        draft, query = rich.afresh(), rich.timed(sys.executable, rival, "usage.csv").output
        priced = (line for line in draft.output["lines"] if line["step"] in four_steps.NAMES)
        require(totals(priced) == decimals(query["totals"]), "the teams' price totals")
        return [draft.seconds, query["seconds"]]

    ours, theirs = bench.medians(one_round)
    print(f"The fuller book       {ours:.2f} s, {ours / theirs:.2f} times DuckDB's {theirs:.2f} s")
