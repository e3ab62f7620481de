"""Hours, days, eras and periods."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

from .arithmetic import ONE, rounded
from .rules import Rules
from .run import Calendar

MICROSECONDS_PER_HOUR = 3_600_000_000
EPOCH = date(1970, 1, 1)


@dataclass(frozen=True, order=True)
class Hour:
    index: int
    start: int
    end: int
    local: int
    era: int
    """The index of the era's first hour."""

    @property
    def length(self) -> int:
        return in_hours(self.end - self.start)

    @property
    def day(self) -> int:
        """The day of the month."""
        return (EPOCH + timedelta(days=self.local // 24)).day


def in_hours(microseconds: int) -> int:
    return rounded(microseconds * ONE, MICROSECONDS_PER_HOUR)


def first_local_hour(period: int) -> int:
    year, month = divmod(period, 12)
    return (date(year, month + 1, 1) - EPOCH).days * 24


def local_hours(period: int) -> range:
    return range(first_local_hour(period), first_local_hour(period + 1))


def dates_of(period: int) -> range:
    return range(first_local_hour(period) // 24, first_local_hour(period + 1) // 24)


def period_of(days: int) -> int:
    day = EPOCH + timedelta(days=days)
    return day.year * 12 + day.month - 1


def changes_of(rules: Rules) -> list[int]:
    terms = [step.term for step in rules.steps] + [owner.term for owner in rules.owners]
    changes = {edge for term in terms for edge in (term.start, term.until)}
    for center in rules.cost_centers:
        changes |= {center.until, *(start for start, _ in center.moves)}
    return sorted(change for change in changes if change is not None)


def hours_of(calendar: Calendar, rules: Rules) -> list[Hour]:
    changes = changes_of(rules)
    ends = [hour.start for hour in calendar.hours[1:]] + [calendar.end]
    hours: list[Hour] = []
    for _, era in groupby(calendar.hours, lambda hour: bisect_right(changes, hour.local)):
        first = len(hours)
        for hour in era:
            hours.append(Hour(len(hours), hour.start, ends[len(hours)], hour.local, first))
    return hours


def days_of(hours: Iterable[Hour]) -> list[list[Hour]]:
    return [list(day) for _, day in groupby(hours, lambda hour: hour.day)]
