"""Sums the charges of price and adjust steps, and rounds them into lines."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .hours import Hour
from .month import Month
from .movements import Line, Parents, Part
from .steps import STAGES, Step
from .usage import pairs


class Payer(NamedTuple):
    center: str
    sku: str
    dimensions: str = ""
    unit: str = ""


class LineKey(NamedTuple):
    center: str
    stage: int
    step: int
    rule: int
    sku: str
    dimensions: str


@dataclass
class ExactLine:
    units: set[str] = field(default_factory=set)
    stretches: dict[Hour, Part] = field(default_factory=dict)


class Charges:
    def __init__(self, month: Month) -> None:
        self.month = month
        self.exact: dict[LineKey, ExactLine] = {}

    def add(self, step: Step, rule: int, payer: Payer, hour: Hour, charge: Part) -> None:
        """Adds a charge, or the part of a charge that falls in the stretch of that hour."""
        stage = STAGES.index(step.stage)
        line_key = LineKey(payer.center, stage, step.number, rule, payer.sku, payer.dimensions)
        exact = self.exact.setdefault(line_key, ExactLine())
        exact.units.add(payer.unit)
        stretch = self.month.stretch(payer.center, hour)
        exact.stretches[stretch] = exact.stretches.get(stretch, Part()).plus(charge)

    def lines(self) -> list[Line]:
        return [self.line(line_key, self.exact[line_key]) for line_key in sorted(self.exact)]

    def line(self, line_key: LineKey, exact: ExactLine) -> Line:
        month = self.month
        step = month.steps[line_key.step]
        rule = step.rules[line_key.rule]
        total = Part()
        parts: dict[Parents, Part] = {}
        for hour, own in sorted(exact.stretches.items()):
            amount = month.money(total.amount + own.amount) - month.money(total.amount)
            total = total.plus(own)
            parents = month.tree.parents(line_key.center, hour.local)
            parts[parents] = parts.get(parents, Part()).plus(Part(own.quantity, amount))
        usage_unit = min(exact.units) if len(exact.units) == 1 else ""
        return Line(
            cost_center=month.tree.centers[line_key.center].name,
            step=step.book.name,
            rule=rule.name,
            pool=month.pool_name(step.pool),
            sku=line_key.sku,
            dimensions=pairs(line_key.dimensions),
            unit={"usage": usage_unit, "money": month.rules.currency}.get(rule.unit, rule.unit),
            quantity=total.quantity,
            amount=month.money(total.amount),
            parts=month.tidy(line_key.center, parts),
        )
