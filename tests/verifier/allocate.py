"""The allocate stage: targets, weights, credits and shares."""

from collections import Counter
from dataclasses import dataclass, replace

from .arithmetic import apportion
from .books import Books
from .calls import Calls
from .context import begin_request
from .drivers import seen_by
from .facts import Charged, Drivers, Pool
from .findings import blocker
from .hours import local_hours
from .messages import INT
from .month import Month
from .movements import Line, Parents, Part
from .run import Sharing
from .steps import Step
from .tree import UNASSIGNED

# By cost center, and then by its parents.
Bills = dict[str, dict[Parents, int]]


@dataclass
class Weighing:
    step: Step
    weights: dict[str, int]
    """By target, in order."""
    has_unrated: bool


def is_due(month: Month, step: Step) -> bool:
    ends_early = month.engine >= 2 and not step.term.holds(month.end + 1)
    is_last = month.period == step.window(month.period)[-1] or ends_early
    return step.stage == "allocate" and step.term.holds(month.start) and is_last


def targets_of(month: Month, step: Step, drivers: Drivers, has_unassigned: bool) -> list[str]:
    named = {name for driver in step.drivers for name in seen_by(month, step, driver, drivers)}
    targets = {center for center in month.unit(step) if month.tree.is_open(center, month.start)}
    if not has_unassigned and UNASSIGNED not in named:
        targets.discard(UNASSIGNED)
    if step.scope is None or month.engine >= 2:
        targets |= {name for name in named if name.startswith("pool:")} | set(step.named_pools)
    return sorted(targets)


def lineage_of(month: Month, step: Step, target: str) -> str:
    if target.startswith("pool:"):
        return target
    last_hour = month.stretches_in_scope(step, target)[-1][-1]
    return "\n".join(month.tree.lineage(target, last_hour))


def weigh(month: Month, calls: Calls, step: Step, drivers: Drivers, targets: list[str]) -> Weighing:
    request = begin_request(month, step, drivers)
    request.add("target.count", INT, [len(targets)])
    for read in step.reads:
        if read == "call.pool":
            request.texts(read, [step.pool])
        elif read == "target.name":
            request.texts(read, targets)
        elif read == "target.lineage":
            request.texts(read, (lineage_of(month, step, target) for target in targets))
    verdicts = calls.ask(step, 0, 0, request, {"target": len(targets)}).verdicts
    weights = dict.fromkeys(targets, 0)
    for verdict in verdicts:
        weights[targets[verdict.input]] += sum(charge.amount for charge in verdict.charges)
    return Weighing(step, weights, any(verdict.is_unrated for verdict in verdicts))


def bill_of(books: Books, step: Step, center: str) -> dict[Parents, int]:
    month = books.month
    tree = month.tree
    periods = [(books.pools[step.pool], month.end)]
    for carry in month.earlier(step):
        end = local_hours(carry.period)[-1] if month.engine >= 2 else month.end
        periods.append((carry.pools.get(step.pool, Pool()), end))
    sums: Counter[Parents] = Counter()
    for pool, end in periods:
        for name in tree.names(center):
            parts = pool.parts.get(name, {}) if month.engine >= 2 else {}
            sums.update(parts)
            rest = pool.charged.get(name, Charged()).billed - sum(parts.values())
            sums[tree.parents(center, end)] += rest
    return {
        parents: amount
        for parents, amount in sorted(sums.items())
        if amount and step.scope in map(tree.find, (center, *parents))
    }


def line_of(month: Month, step: Step, center: str, rule: str, unit: str, whole: Part) -> Line:
    return Line(
        cost_center=month.tree.centers[center].name,
        step=step.book.name,
        rule=rule,
        pool=month.pool_name(step.pool),
        unit=unit,
        quantity=whole.quantity,
        amount=whole.amount,
    )


def credit(books: Books, step: Step, bills: Bills) -> None:
    month = books.month
    running_total = 0
    for center, bill in bills.items():
        parts = {}
        whole = Part()
        for parents, billed in bill.items():
            amount = step.share_of(running_total) - step.share_of(running_total + billed)
            running_total += billed
            parts[parents] = Part(month.decimal(billed), amount)
            whole = whole.plus(parts[parents])
        if parts:
            line = line_of(month, step, center, "credit", month.rules.currency, whole)
            books.bill(replace(line, parts=month.tidy(center, parts)))


def give_shares(books: Books, weighing: Weighing, amount: int) -> None:
    step = weighing.step
    unit = step.rules[0].unit if len(step.rules) == 1 else "weight"
    parts = apportion(amount, list(weighing.weights.values()))
    for (target, weight), part in zip(weighing.weights.items(), parts, strict=True):
        if weight == 0:
            continue
        if target.startswith("pool:"):
            books.transfer(step, target.removeprefix("pool:"), part)
        else:
            line = line_of(books.month, step, target, "share", unit, Part(weight, part))
            books.bill(books.split_by_days(line, step))


def share(books: Books, weighing: Weighing) -> Sharing | None:
    month, step = books.month, weighing.step
    pool = books.pools[step.pool]
    earlier = month.earlier_pools(step)
    bills: Bills = {}
    left: dict[int, int] = {}
    if step.scope is None:
        for carry, each in zip(month.earlier(step), earlier, strict=True):
            left[carry.period] = each.residual - sum(each.entered.values())
        available = pool.residual + sum(left.values()) + books.trued_up_before(step, None)
    else:
        bills = {center: bill_of(books, step, center) for center in month.unit(step)}
        available = sum(sum(bill.values()) for bill in bills.values())
    amount = step.share_of(available)
    weight = sum(weighing.weights.values())
    if amount == 0:
        books.true_up(step, None, left)
        return None
    if step.scope is None and amount < 0 and not any(each.funded for each in [pool, *earlier]):
        books.blockers.append(blocker("no_cost", step.pool, month.decimal(amount)))
        return None
    if weighing.has_unrated or weight == 0:
        subject = f"{step.pool} by step {step.book.name}"
        books.blockers.append(blocker("unallocated", subject, month.decimal(amount)))
        return None
    books.true_up(step, None, left)
    credit(books, step, bills)
    give_shares(books, weighing, amount)
    return Sharing(step.number, available, amount, weight)
