"""Manual entries, the credits of disputes, and the sharing of what entries leave in pools."""

from collections import Counter, defaultdict

from .allocate import Weighing
from .arithmetic import ONE, apportion, key
from .books import Books
from .facts import Dispute
from .findings import blocker
from .month import Month
from .movements import Line
from .steps import Step
from .tree import UNASSIGNED


def usage_of(month: Month, line: Line) -> tuple[object, ...]:
    """Equal for lines that are on the same usage."""
    center = month.tree.find(line.cost_center) or key(line.cost_center)
    alone = () if line.sku else (key(line.step), line.rule)
    return (center, key(line.pool), line.sku, tuple(sorted(line.dimensions.items())), alone)


def entry_line(month: Month, center: str, rule: str, pool: str, amount: int) -> Line:
    name = month.tree.centers[center].name
    return Line(name, "entry", rule, month.pool_name(pool), quantity=ONE, amount=amount)


def make_side(books: Books, line: Line, dispute: Dispute | None) -> None:
    month = books.month
    center = key(line.cost_center)
    if month.engine == 1:
        books.bill(line)
        return
    if dispute and month.tree.find(dispute.line.cost_center) == center:
        sizes = {parents: part.amount for parents, part in dispute.line.parts.items()}
        line = books.split(line, sizes)
    books.post(line)
    if line.pool:
        books.enter(key(line.pool), center, -line.amount)


def make_entries(books: Books) -> None:
    month = books.month
    reductions: Counter[tuple[object, ...]] = Counter()
    for number, entry in enumerate(month.facts.entries, start=1):
        amount = month.money(entry.amount)
        if entry.dispute and entry.dispute.period == month.period:
            usage = usage_of(month, entry.dispute.line)
            paid = sum(line.amount for line in books.lines if usage_of(month, line) == usage)
            reduction = max(0, min(entry.dispute.paid - paid - reductions[usage], amount))
            reductions[usage] += reduction
            amount -= reduction
        for side, party, other, own_amount in [
            ("debit", entry.debit, entry.credit, amount),
            ("credit", entry.credit, entry.debit, -amount),
        ]:
            if party.startswith("pool:"):
                continue
            center = month.tree.find(party)
            if center is None:
                books.blockers.append(blocker("unassigned", f"entry {number}", entry.amount))
            pool = other.removeprefix("pool:") if other.startswith("pool:") else ""
            line = entry_line(month, center or UNASSIGNED, f"{number}-{side}", pool, own_amount)
            make_side(books, line, entry.dispute)


def left_earlier(month: Month, step: Step) -> defaultdict[str, Counter[int]]:
    """By cost center and then by period."""
    left: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for carry, pool in zip(month.earlier(step), month.earlier_pools(step), strict=True):
        for name, amount in pool.entered.items():
            left[month.tree.find(name) or UNASSIGNED][carry.period] += amount
    return left


def share_left(books: Books, weighing: Weighing) -> Counter[str]:
    """Shares what entries left in one step's pool. Returns the parts of the cost centers."""
    step = weighing.step
    borne: Counter[str] = Counter()
    passed_on: Counter[str] = Counter()
    now, earlier = dict(books.pools[step.pool].entered), left_earlier(books.month, step)
    for center in sorted({*now, *earlier}):
        others = {target: weight for target, weight in weighing.weights.items() if target != center}
        if not any(others.values()):
            continue
        left = now.get(center, 0) + earlier[center].total() + books.trued_up_before(step, center)
        amount = step.share_of(left)
        books.true_up(step, center, earlier[center])
        books.enter(step.pool, center, -amount)
        for target, part in zip(others, apportion(amount, list(others.values())), strict=True):
            if part and target.startswith("pool:"):
                books.enter(target.removeprefix("pool:"), center, part)
                passed_on[target.removeprefix("pool:")] += part
            elif part:
                borne[target] += part
    for pool, amount in sorted(passed_on.items()):
        books.transfer(step, pool, amount)
    return borne


def share_entries(books: Books, weighings: list[Weighing]) -> None:
    borne: Counter[tuple[str, str]] = Counter()
    last_steps = {}
    for weighing in weighings:
        step = weighing.step
        if step.scope is None and not weighing.has_unrated:
            for center, amount in share_left(books, weighing).items():
                borne[step.pool, center] += amount
                last_steps[step.pool, center] = step
    for (pool, center), amount in sorted(borne.items()):
        line = entry_line(books.month, center, f"shared-{pool}", pool, amount)
        books.post(books.split_by_days(line, last_steps[pool, center]))
