"""Cuts a day's records into slices, and gives each slice its kind."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .arithmetic import ONE
from .encoding import Mismatch, require
from .hours import MICROSECONDS_PER_HOUR, Hour
from .matching import passes_owner, passes_step
from .month import Month
from .tree import UNASSIGNED
from .usage import Record


class Kind(NamedTuple):
    center: str
    sku: str
    usage_class: str
    dimensions: str
    unit: str
    filters: str


@dataclass(eq=False)
class Slice:
    record: Record
    hour: Hour
    kind: Kind
    quantity: int

    def part_of(self, total: int) -> int:
        return part_of(total, self.record, self.hour)


@dataclass
class Day:
    hours: list[Hour]
    records: list[Record]
    sources: list[str]
    slices: list[Slice]

    def begins(self, record: Record) -> bool:
        return record.start >= self.hours[0].start or self.hours[0].index == 0


def accrued(per_microsecond: Fraction, record: Record, hour: Hour) -> int:
    """The difference of the record's rounded running totals at the two ends of its slice."""
    start = max(record.start, hour.start) - record.start
    end = min(record.end, hour.end) - record.start
    return round(per_microsecond * end) - round(per_microsecond * start)


def part_of(total: int, record: Record, hour: Hour) -> int:
    if record.start == record.end:
        return total
    return accrued(Fraction(total, record.end - record.start), record, hour)


def gpu_fraction(month: Month, record: Record) -> Fraction:
    if "numerator" in record.numbers:
        return Fraction(record.numbers["numerator"], record.numbers["denominator"])
    memory = month.rules.memory.get(record.texts["sku"])
    if not memory or "memory_request" not in record.numbers:
        raise Mismatch(f"record {record.id} has no fraction")
    return Fraction(record.numbers["memory_request"], memory)


def quantity_in(month: Month, record: Record, hour: Hour) -> int:
    if not record.is_gpu_time:
        return part_of(record.numbers["quantity"], record, hour)
    held = record.numbers.get("gpu_count", 1) * gpu_fraction(month, record)
    return accrued(held * ONE / MICROSECONDS_PER_HOUR, record, hour)


def payer(month: Month, record: Record, local: int) -> str:
    named = month.tree.find(record.texts["cost_center"])
    if named and named != UNASSIGNED and month.tree.is_open(named, local):
        return named
    for owner in month.rules.owners:
        center = month.tree.find(owner.cost_center)
        if center and month.tree.is_open(center, local) and owner.term.holds(local):
            if passes_owner(owner.conditions, record):
                return center
    return UNASSIGNED


def kind_of(month: Month, record: Record, hour: Hour) -> Kind:
    labels = sorted(record.labels.items())
    dimensions = (f"{name}\0{value}\0" for name, value in labels if name in month.rules.dimensions)
    results = (passes_step(conditions, record) for conditions in month.filters.values())
    return Kind(
        center=payer(month, record, hour.local),
        sku=record.texts["sku"],
        usage_class=record.texts["class"],
        dimensions="".join(dimensions),
        unit="GPU-hours" if record.is_gpu_time else record.texts["unit"],
        filters="".join("1" if result else "0" for result in results),
    )


def passes(month: Month, kind: Kind, match: str) -> bool:
    return not match or kind.filters[list(month.filters).index(match)] == "1"


def cut(month: Month, hours: list[Hour], records: list[Record]) -> list[Slice]:
    order = [(record.start, record.id) for record in records]
    require(order == sorted(set(order)), "a day's records are not in order")
    slices = []
    for record in records:
        end = max(record.end, record.start + 1)
        touched = [hour for hour in hours if hour.start < end and record.start < hour.end]
        require(bool(touched), f"record {record.id} is in a day that it does not touch")
        for hour in touched:
            kind = kind_of(month, record, hour)
            slices.append(Slice(record, hour, kind, quantity_in(month, record, hour)))
    return sorted(slices, key=lambda each: (each.kind, each.hour))
