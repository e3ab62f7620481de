"""Stated and measured drivers, and what each step sees of them."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from .arithmetic import parse_decimal, rounded
from .cells import Cell
from .encoding import require
from .facts import Drivers, Pool
from .month import Month
from .slices import Slice, passes
from .steps import Step
from .usage import pairs

MEASURED = ("gpu_hours", "energy_kwh", "tasks", "charges")


def is_measure(month: Month, driver: str) -> bool:
    return month.engine >= 2 and driver.startswith("measure.")


def target_of(month: Month, name: str) -> str | None:
    return name if name.startswith("pool:") else month.tree.find(name)


def without_zeros(values: Mapping[str, int]) -> dict[str, int]:
    return {target: value for target, value in values.items() if value}


def stated_value(month: Month, rows: Mapping[int | None, int]) -> int:
    if None in rows:
        return rows[None]
    dates = range(month.start // 24, month.end // 24 + 1)
    total = 0
    for date in dates:
        begun = [start for start in rows if start is not None and start <= date]
        total += rows[max(begun)] if begun else 0
    return rounded(total, len(dates))


def stated_drivers(month: Month) -> Drivers:
    series: dict[tuple[str, str], Counter[int | None]] = defaultdict(Counter)
    for row in month.facts.drivers:
        if target := target_of(month, row.target):
            series[row.driver, target][row.start] += row.value
    drivers: Drivers = {}
    for (driver, target), rows in series.items():
        drivers.setdefault(driver, {})[target] = stated_value(month, rows)
    return drivers


def sum_of_measure(month: Month, driver: str, match: str, slices: list[Slice]) -> dict[str, int]:
    sums: Counter[str] = Counter()
    for each in slices:
        written = pairs(each.record.texts["measures"]).get(driver.removeprefix("measure."))
        if written is not None and passes(month, each.kind, match):
            sums[each.kind.center] += each.part_of(parse_decimal(written))
    return without_zeros(sums)


def measure(
    month: Month, match: str, slices: list[Slice], cells: list[Cell], pools: Mapping[str, Pool]
) -> Drivers:
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for each in slices:
        if passes(month, each.kind, match):
            center = each.kind.center
            sums["gpu_hours"][center] += each.quantity if each.record.is_gpu_time else 0
            for field in ("energy_kwh", "tasks"):
                sums[field][center] += each.part_of(each.record.numbers.get(field, 0))
    narrows_charges = any(step.match and "charges" in step.drivers for step in month.steps)
    if not match:
        for pool in pools.values():
            for center, charged in pool.charged.items():
                sums["charges"][center] += month.decimal(charged.priced)
    elif narrows_charges:
        for cell in cells:
            if passes(month, cell.kind, match):
                sums["charges"][cell.kind.center] += cell.total
    drivers = {driver: without_zeros(sums[driver]) for driver in sums if any(sums[driver].values())}
    if drivers and match and narrows_charges and month.engine >= 2:
        drivers.setdefault("charges", {})
    for driver in {it for step in month.steps if step.stage == "allocate" for it in step.drivers}:
        if is_measure(month, driver):
            drivers[driver] = sum_of_measure(month, driver, match, slices)
    return drivers


def over_window(month: Month, step: Step, driver: str, now: dict[str, int]) -> dict[str, int]:
    match = step.match if driver in MEASURED or is_measure(month, driver) else ""
    sums = Counter(now)
    for carry in month.earlier(step):
        require(match in carry.drivers, f"an earlier period lacks the match of {step.book.name}")
        earlier = carry.drivers[match]
        has_usage = any(name in earlier for name in MEASURED)
        needs_charges = has_usage and match and driver == "charges" and month.engine >= 2
        if needs_charges or is_measure(month, driver):
            require(driver in earlier, f"an earlier period lacks the {driver} of {step.book.name}")
        for name, value in earlier.get(driver, {}).items():
            if target := target_of(month, name):
                sums[target] += value
    return without_zeros(sums)


def seen_by(month: Month, step: Step, driver: str, drivers: Drivers) -> dict[str, int]:
    """`drivers` has the period's stated drivers, and any measured under the step's match."""
    values = drivers.get(driver, {})
    if step.stage == "allocate" and step.book.window:
        values = over_window(month, step, driver, values)
    tree = month.tree
    seen = {}
    for target, value in sorted(values.items()):
        if target.startswith("pool:"):
            if step.scope is None:
                seen[target] = value
        elif not tree.is_open(target, month.start):
            continue
        elif step.stage != "allocate":
            if tree.is_under(target, step.scope, month.end):
                seen[target] = value
        elif stretches := month.stretches_in_scope(step, target):
            inside = sum(tree.open_hours(target, stretch) for stretch in stretches)
            shared = tree.open_hours(target, month.shared_hours(step))
            seen[target] = rounded(value * inside, shared)
    return seen
