"""The blockers that compare usage with capacity."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from .arithmetic import ONE, at_six_places, rounded
from .findings import blocker
from .hours import Hour
from .month import Month
from .run import Blocker
from .slices import Slice

# GPU-hours by hour.
Series = Counter[Hour]
# By SKU, and then by cluster.
BySku = dict[str, dict[str, Series]]


def declared_of(month: Month) -> BySku:
    declared: BySku = defaultdict(dict)
    for sku, cluster in {(row.sku, row.cluster) for row in month.facts.capacity}:
        rows = [row for row in month.facts.capacity if (row.sku, row.cluster) == (sku, cluster)]
        series = declared[sku][cluster] = Counter()
        for hour in month.hours:
            gpus = sum(row.gpus for row in rows if row.term.holds(hour.local))
            series[hour] = rounded(gpus * hour.length, ONE)
    return declared


def load_of(slices: list[Slice]) -> BySku:
    load: BySku = defaultdict(dict)
    for each in slices:
        if each.record.is_gpu_time:
            series = load[each.kind.sku].setdefault(each.record.texts["cluster"], Counter())
            series[each.hour] += each.quantity
    return load


def summed(all_series: Iterable[Series]) -> Series:
    return sum(all_series, Counter())


def over(subject: str, load: Series, capacity: Series) -> list[Blocker]:
    hours = [hour for hour in load if at_six_places(load[hour]) > at_six_places(capacity[hour])]
    excess = sum(load[hour] - capacity[hour] for hour in hours)
    return [blocker("over_capacity", subject, excess)] if hours else []


def over_capacity(sku: str, declared: dict[str, Series], load: dict[str, Series]) -> list[Blocker]:
    blockers = []
    above: Series = Counter()
    for cluster in (declared.keys() & load.keys()) - {""}:
        capacity = declared[cluster] + declared.get("", Counter())
        blockers += over(f"{sku} in {cluster}", load[cluster], capacity)
        # A Counter's difference keeps only what is positive.
        above += load[cluster] - capacity
    whole = summed(load[name] for name in load if "" in declared or name in ("", *declared))
    return blockers + over(sku, whole - above if blockers else whole, summed(declared.values()))


def silent_clusters(month: Month, declared: BySku, load: BySku) -> list[Blocker]:
    heard = {"", *month.facts.collected_clusters}
    heard |= {cluster for clusters in load.values() for cluster in clusters}
    gpu_hours: Counter[str] = Counter()
    for sku, clusters in declared.items():
        totals = {name: series.total() for name, series in clusters.items() if series.total() > 0}
        gpu_hours.update(totals)
        if len(totals) == 1 and "" in load[sku]:
            heard |= totals.keys()
    silent = gpu_hours.keys() - heard
    return [blocker("usage_gap", f"all of {cluster}", gpu_hours[cluster]) for cluster in silent]


def capacity_blockers(month: Month, slices: list[Slice]) -> list[Blocker]:
    declared, load = declared_of(month), load_of(slices)
    blockers = silent_clusters(month, declared, load) if month.engine >= 2 else []
    for sku, clusters in declared.items():
        blockers += over_capacity(sku, clusters, load[sku])
    return blockers
