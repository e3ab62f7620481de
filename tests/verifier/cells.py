"""A pool's cells and their list prices, and what a response does to them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

from .arithmetic import key, rounded, spread
from .hours import Hour
from .month import Month
from .slices import Kind, Slice
from .steps import Step

# For each slice, the steps of one pool that selected it, and what each charged.
SliceCharges = dict[Slice, Counter[Step]]


@dataclass
class Cell:
    kind: Kind
    hour: Hour
    quantity: int
    amount: int
    total: int
    list_prices: dict[Step, int]
    """By the step that replaces it. A step is absent if the cell has no list price for it."""

    def reported_list_price(self, step: Step) -> int | None:
        return self.list_prices.get(step, 0 if self.amount == 0 else None)


@dataclass
class PriceList:
    sources: list[Step]
    modifiers: list[Step]


def price_lists(month: Month, pool: str) -> dict[Step, PriceList]:
    steps = month.steps_of(pool)
    usual = PriceList(
        sources=[step for step in steps if step.is_base],
        modifiers=[step for step in steps if step.policy_name == "time-of-use"],
    )
    lists = {}
    for step in steps:
        if "bucket.list_price" in step.reads or step.is_outdated:
            named = [other for other in steps if key(other.book.name) in step.book.replaces]
            lists[step] = PriceList(named, []) if named else usual
    return lists


def added_up(cells: list[Cell], group_of: Callable[[Cell], object]) -> list[Cell]:
    """One cell for each run of cells in the same group, in the place of the run's first."""
    sums = []
    for _, group in groupby(cells, group_of):
        run = list(group)
        listed = {
            step: sum(cell.list_prices.get(step, 0) for cell in run) for step in run[0].list_prices
        }
        sums.append(
            replace(
                run[0],
                quantity=sum(cell.quantity for cell in run),
                amount=sum(cell.amount for cell in run),
                total=sum(cell.total for cell in run),
                list_prices=listed,
            )
        )
    return sums


def cells_of(charged: SliceCharges, lists: dict[Step, PriceList]) -> list[Cell]:
    cells = []
    for each, by_step in charged.items():
        listed = {
            step: sum(by_step[other] for other in {*own.sources, *own.modifiers})
            for step, own in lists.items()
            if any(source in by_step for source in own.sources)
        }
        amount = by_step.total()
        cells.append(Cell(each.kind, each.hour, each.quantity, amount, amount, listed))
    cells.sort(key=lambda cell: (cell.kind, cell.hour))
    return added_up(cells, lambda cell: (cell.kind, cell.hour))


def merged(month: Month, cells: list[Cell]) -> list[Cell]:
    by_day = added_up(cells, lambda cell: (cell.kind, cell.hour.era, cell.hour.day))
    by_era = added_up(by_day, lambda cell: (cell.kind, cell.hour.era))
    return [replace(cell, hour=month.hours[cell.hour.era]) for cell in by_era]


def settle(cells: list[Cell], charged: int, taken: int, fed_lists: list[Step]) -> None:
    """`fed_lists` are the steps whose list prices have the charging step as a source."""
    if charged == 0 and taken == 0:
        return
    sizes = [cell.quantity for cell in cells]
    for cell, own_charge, own_taken in zip(
        cells, spread(charged, sizes), spread(taken, sizes), strict=True
    ):
        cell.total += own_charge
        if taken == 0:
            cell.amount += own_charge
            for step in fed_lists:
                cell.list_prices[step] = cell.list_prices.get(step, 0) + own_charge
        elif cell.quantity:
            cell.amount -= rounded(cell.amount * own_taken, cell.quantity)
            for step, price in cell.list_prices.items():
                cell.list_prices[step] = price - rounded(price * own_taken, cell.quantity)
            cell.quantity -= own_taken
