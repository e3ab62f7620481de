"""Writes the benchmark's book. All of its data is made up, from a fixed seed."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path

PERIOD = "2026-04"
TEAMS = 500
UNITS = 20
# By pool: each SKU's price, and the discount on spot.
PRICES = {
    "gpu": ({"H100": "2.85", "A100": "1.64", "L40S": "0.97", "T4": "0.31"}, "0.6"),
    "support": ({"H100": "0.21", "A100": "0.17", "L40S": "0.09", "T4": "0.04"}, "0.25"),
}
USAGE_INPUT = 'usage = ["usage.csv"]\n'
INPUTS = USAGE_INPUT + 'costs = ["costs.csv"]\ndrivers = ["drivers.csv"]'
HEADER = (
    "id,start,end,sku,cost_center,gpu_count,gpu_fraction,class,"
    "utilization,energy_kwh,workload,cluster\n"
)


@dataclass
class Job:
    """A workload that reports one record an hour until it ends."""

    name: str
    shape: str
    cluster: str
    ends: int


def new_job(dice: random.Random, hour: int, taken: set[int], teams: int, units: int) -> Job:
    fraction = dice.choice(["1", "1", "0.5", "0.25", "0.125"])
    count = dice.choice([1, 1, 2, 4, 8]) if fraction == "1" else 1
    sku = dice.choice(["H100", "A100", "L40S", "T4"])
    kind = "spot" if dice.random() < 0.3 else "on-demand"
    while (number := dice.getrandbits(32)) in taken:
        pass
    taken.add(number)
    team = dice.randrange(teams)
    return Job(
        name=f"job-{number:08x}",
        shape=f"{sku},team-{team:03},{count},{fraction},{kind}",
        cluster=f"unit-{team % units:02}" if units else dice.choice(["east", "west"]),
        ends=hour + dice.randint(1, 48),
    )


def write_usage(
    path: Path, records: int, teams: int = TEAMS, units: int = 0, month: int = 4, days: int = 30
) -> None:
    """With `units`, each has a cluster of its own."""
    hours = days * 24
    months_since_april = (month - 4) % 12
    dice = random.Random(1 + months_since_april)
    # Two months may draw one name for a job, and their ids must still differ.
    first_id = 1000 * months_since_april
    taken: set[int] = set()
    start = datetime(2026, month, 1, tzinfo=UTC)
    times = [f"{start + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ}" for hour in range(hours + 1)]
    jobs = [new_job(dice, 0, taken, teams, units) for _ in range(-(-records // hours))]
    with path.open("w") as out:
        out.write(HEADER)
        for hour in range(hours):
            jobs = [
                job if job.ends > hour else new_job(dice, hour, taken, teams, units) for job in jobs
            ]
            due = records * (hour + 1) // hours - records * hour // hours
            out.writelines(
                f"{job.name}-{first_id + hour:03},{times[hour]},{times[hour + 1]},{job.shape},"
                f"0.{dice.randrange(100):02},0.{dice.randrange(1000):03},{job.name},{job.cluster}\n"
                for job in jobs[:due]
            )


def step(name: str, policy: str, pool: str, rest: str = "") -> str:
    return f'[[step]]\nname = "{name}"\npolicy = "{policy}"\npool = "{pool}"\n{rest}\n'


def head(inputs: str, teams: int, units: int) -> str:
    """A book up to its steps."""
    text = f'tenant = "bench"\ncurrency = "USD"\ntimezone = "UTC"\n[inputs]\n{inputs}\n'
    text += "[cost_centers]\ncompany = {}\n"
    text += "".join(f'unit-{unit:02} = {{ parent = "company" }}\n' for unit in range(units))
    return text + "".join(
        f'team-{n:03} = {{ parent = "unit-{n % units:02}" }}\n' for n in range(teams)
    )


def rates(pool: str) -> str:
    prices = (f'{{ sku = "{sku}", price = {price} }}' for sku, price in PRICES[pool][0].items())
    return f"params = {{ rates = [{', '.join(prices)}] }}"


def later_steps() -> str:
    """A commitment and two allocations."""
    commitment = 'for = "company"\nparams = { sku = "H100", gpus = 300, price = 1.9 }'
    text = step("commitment", "commit-discount", "gpu", commitment)
    text += step("idle", "activity-based", "gpu", "params = { drivers = { gpu_hours = 1 } }")
    return text + step("staff", "headcount-split", "staff")


def rules() -> str:
    text = head(INPUTS, TEAMS, UNITS)
    for pool, (_, discount) in PRICES.items():
        text += step(f"{pool}-rate", "rate-card", pool, rates(pool))
        text += step(f"{pool}-spot", "spot-discount", pool, f"params = {{ discount = {discount} }}")
    return text + later_steps()


def write_rules_and_sheets(folder: Path, text: str, periods: list[str], records: int) -> None:
    """Each period gets the costs of a cluster that has so many records a month."""
    (folder / "book.toml").write_text(text)
    costs = "".join(f"{period},gpu,{records * 2}\n{period},staff,250000\n" for period in periods)
    (folder / "costs.csv").write_text("period,pool,amount\n" + costs)
    heads = (f"headcount,team-{n:03},{3 + n % 17},{it}\n" for it in periods for n in range(TEAMS))
    (folder / "drivers.csv").write_text("driver,cost_center,value,period\n" + "".join(heads))


def write(folder: Path, records: int) -> None:
    write_usage(folder / "usage.csv", records)
    write_rules_and_sheets(folder, rules(), [PERIOD], records)


def write_without_usage(folder: Path, periods: list[str], records: int) -> None:
    """A book whose usage is to be sent to it."""
    folder.mkdir(parents=True)
    write_rules_and_sheets(folder, rules().replace(USAGE_INPUT, ""), periods, records)


def moved_to(period: str, april: bytes) -> bytes:
    """April's file for another month, with jobs and ids of its own. February loses two days."""
    year, month = map(int, period.split("-"))
    if month == 2:
        april = april[: april.rindex(b"\n", 0, april.index(f"{PERIOD}-29T".encode())) + 1]
    following = f"{year + month // 12}-{month % 12 + 1:02}"
    # The last hour ends at the start of the next month, or of the 31st.
    last_end = f"{following}-01" if month in (4, 6, 9, 11) else f"{period}-31"
    april = april.replace(b"job-", b"%03d-" % ((year * 12 + month) % 1000))
    april = april.replace(b"2026-05-01T", b"LAST").replace(PERIOD.encode(), period.encode())
    return april.replace(b"LAST", f"{last_end}T".encode())


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def write_daily(folder: Path, whole: Path) -> None:
    """The book that is in `whole`, with a usage file for each day."""
    (folder / "usage").mkdir(parents=True)
    (folder / "book.toml").write_text(rules().replace("usage.csv", "usage/*.csv"))
    for name in ("costs.csv", "drivers.csv"):
        (folder / name).write_text((whole / name).read_text())
    with (whole / "usage.csv").open() as rows:
        next(rows)
        for day, own in groupby(rows, key=lambda row: row.split(",", 2)[1][:10]):
            (folder / "usage" / f"{day}.csv").write_text(HEADER + "".join(own))
