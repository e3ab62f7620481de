"""The adjust stage: each step's calls, and where their charges fall."""

from collections import Counter
from collections.abc import Iterable
from itertools import dropwhile, groupby

from .arithmetic import spread
from .buckets import AdjustCall, Bucket, Fees, add_columns, gather, holders
from .calls import Charge, Verdict
from .cells import Cell, SliceCharges, cells_of, merged, price_lists, settle
from .context import begin_request
from .encoding import require
from .findings import Finding
from .hours import Hour, days_of
from .lines import Payer
from .movements import Part
from .outdated import note_outdated
from .pricing import Pricing
from .steps import Step


class PoolAdjuster:
    def __init__(self, pricing: Pricing, pool: str, charged: SliceCharges) -> None:
        self.pricing = pricing
        self.month = pricing.month
        self.pool = pool
        self.lists = price_lists(self.month, pool)
        self.cells = cells_of(charged, self.lists)
        self.fees: Fees = Counter()

    def run_steps(self) -> list[Cell]:
        """Returns the cells as the last step leaves them."""
        month = self.month
        adjusting = (step for step in month.steps_of(self.pool) if step.stage == "adjust")
        steps = [step for step in adjusting if step.term.count(month.local_hours)]
        from_first_period_step = list(dropwhile(lambda step: step.grain == "hour", steps))
        merges = all(step.grain == "period" for step in from_first_period_step)
        for step in steps:
            if merges and step in from_first_period_step[:1]:
                self.cells = merged(month, self.cells)
            for span in days_of(month.hours) if step.grain == "hour" else [month.hours]:
                if hours := [hour for hour in span if step.term.holds(hour.local)]:
                    for holder in holders(month, step, hours, self.cells):
                        self.make_call(gather(month, step, holder, hours, self.cells, self.fees))
        return self.cells

    def make_call(self, call: AdjustCall) -> None:
        month, step = self.month, call.step
        request = begin_request(month, step, self.pricing.stated_drivers)
        add_columns(request, month, call)
        day = call.hours[0].day if step.grain == "hour" else 0
        inputs = {
            "bucket": len(call.buckets),
            "hour": len(call.hours),
            "member": len(call.totals),
            "call": 1,
        }
        part = month.tree.keys.index(call.holder)
        answer = self.pricing.calls.ask(step, day, part, request, inputs)
        charged = [0] * len(call.buckets)
        for verdict in answer.verdicts:
            if verdict.on == "bucket":
                self.charge_bucket(step, verdict, call.buckets[verdict.input])
                charged[verdict.input] += sum(charge.amount for charge in verdict.charges)
            else:
                self.charge_fees(call, verdict)
        if step.is_outdated:
            note_outdated(self.pricing, call, answer.taken)
        fed_lists = [other for other, own in self.lists.items() if step in own.sources]
        for bucket, amount, taken in zip(call.buckets, charged, answer.taken, strict=True):
            require(0 <= taken <= bucket.quantity, "a step takes more than a bucket has")
            settle(bucket.cells, amount, taken, fed_lists)

    def by_stretch(self, center: str, sizes: Iterable[tuple[Hour, int]]) -> dict[Hour, int]:
        sums: Counter[Hour] = Counter()
        for hour, size in sizes:
            sums[self.month.stretch(center, hour)] += size
        return dict(sorted(sums.items()))

    def divide(
        self,
        step: Step,
        verdict: Verdict,
        payer: Payer,
        charge: Charge,
        quantity_sizes: dict[Hour, int],
        amount_sizes: dict[Hour, int],
    ) -> None:
        quantities = spread(charge.quantity, quantity_sizes.values())
        amounts = spread(charge.amount, amount_sizes.values())
        for hour, quantity, amount in zip(quantity_sizes, quantities, amounts, strict=True):
            self.pricing.charges.add(step, verdict.rule, payer, hour, Part(quantity, amount))

    def charge_bucket(self, step: Step, verdict: Verdict, bucket: Bucket) -> None:
        def credited(cell: Cell) -> int:
            listed = cell.reported_list_price(step)
            return cell.amount if listed is None else listed

        kind = bucket.kind
        payer = Payer(kind.center, kind.sku, kind.dimensions, kind.unit)
        used = self.by_stretch(kind.center, ((cell.hour, cell.quantity) for cell in bucket.cells))
        paid = self.by_stretch(kind.center, ((cell.hour, credited(cell)) for cell in bucket.cells))
        for charge in verdict.charges:
            self.divide(step, verdict, payer, charge, used, paid if charge.amount < 0 else used)
        if verdict.is_unrated:
            finding = Finding("unrated", step.number, verdict.reason, kind.sku)
            self.pricing.findings[finding] += bucket.quantity

    def charge_fees(self, call: AdjustCall, verdict: Verdict) -> None:
        step = call.step
        center = list(call.totals)[verdict.input] if verdict.on == "member" else call.holder
        hours = [call.hours[verdict.input]] if verdict.on == "hour" else call.covered[center]
        falls_in = hours
        if self.month.engine == 1:
            eras = [list(era) for _, era in groupby(hours, lambda hour: hour.era)]
            falls_in = [era[0] for era in eras for _ in era]
        for charge in verdict.charges:
            sizes = self.by_stretch(center, ((hour, 1) for hour in hours))
            self.divide(step, verdict, Payer(center, charge.sku), charge, sizes, sizes)
            for hour, fee in zip(falls_in, spread(charge.amount, [1] * len(hours)), strict=True):
                self.fees[center, hour] += fee
        if verdict.is_unrated:
            self.pricing.findings[Finding("unrated", step.number, verdict.reason, "")] += 0
