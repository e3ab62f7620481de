"""The findings of the first `commit-discount` and `tiers` modules."""

from .arithmetic import at_six_places, rounded
from .buckets import AdjustCall
from .findings import Finding
from .pricing import Pricing

MIXES_UNITS = "adds up usage in different units"
CANCELS = "cancels other steps' surcharges and refunds on the usage that it covers"


def note_outdated(pricing: Pricing, call: AdjustCall, taken: list[int]) -> None:
    step = call.step
    taken_from = [(bucket, part) for bucket, part in zip(call.buckets, taken, strict=True) if part]
    units = {cell.kind.unit for bucket, _ in taken_from for cell in bucket.cells}
    mixes_units = len(units) > 1 and '"spend":' not in step.book.params
    is_second = pricing.month.steps_of(step.pool).index(step) == 1
    finding = Finding(
        "outdated_policy", step.number, MIXES_UNITS if mixes_units else CANCELS, step.book.name
    )
    for bucket, part in taken_from:
        list_price = bucket.list_price(step)
        if list_price is None:
            list_price = bucket.amount if is_second else 0
        stake = bucket.amount if mixes_units else bucket.amount - list_price
        size = abs(rounded(stake * part, bucket.quantity))
        if mixes_units or at_six_places(size):
            pricing.findings[finding] += size
