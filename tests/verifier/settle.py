"""The settle stage: the bills' draws on credits."""

from collections import Counter, defaultdict
from typing import NamedTuple

from .arithmetic import apportion, key
from .books import Books
from .encoding import require
from .facts import Credit, Draws
from .findings import blocker
from .month import Month
from .movements import Line, Parents
from .posted import parts_of

DRAW_STEP = "credit"

# By cost center, and then by its parents.
Owed = dict[str, Counter[Parents]]


class Claim(NamedTuple):
    center: str
    amount: int
    sizes: dict[Parents, int]


def add_to_owed(owed: Owed, line: Line, month: Month) -> None:
    for parents, part in parts_of(line, month).items():
        owed[key(line.cost_center)][parents] += part.amount


def claims_on(month: Month, holder: str, owed: Owed) -> list[Claim]:
    claims = []
    for center, bill in sorted(owed.items()):
        covered = {
            parents: amount
            for parents, amount in bill.items()
            if holder in map(month.tree.find, (center, *parents))
        }
        amount = min(sum(covered.values()), sum(bill.values()))
        if amount > 0:
            claims.append(Claim(center, amount, {it: n for it, n in covered.items() if n > 0}))
    return claims


def draw_on(books: Books, credit: Credit, owed: Owed) -> int:
    month = books.month
    balance = month.money(credit.amount) - month.facts.drawn.get(key(credit.name), 0)
    if balance <= 0:
        return 0
    holder = month.tree.find(credit.cost_center)
    if holder is None:
        subject = f"credit {key(credit.name)}"
        books.blockers.append(blocker("unassigned", subject, month.decimal(balance)))
        return 0
    claims = claims_on(month, holder, owed)
    weights = [claim.amount for claim in claims]
    drawn = min(balance, sum(weights))
    for claim, share in zip(claims, apportion(drawn, weights), strict=True):
        if share:
            whole = Line(
                cost_center=month.tree.centers[claim.center].name,
                step=DRAW_STEP,
                rule=credit.name,
                pool=month.pool_name(credit.pool),
                unit=month.rules.currency,
                quantity=month.decimal(claim.amount),
                amount=-share,
                is_draw=True,
            )
            line = books.split(whole, claim.sizes)
            add_to_owed(owed, line, month)
            books.post(line)
    return drawn


def draw_on_credits(books: Books) -> Draws:
    month = books.month
    credits = month.facts.credits
    if not credits:
        return {}
    require(all(key(it.book.name) != DRAW_STEP for it in month.steps), "a step is named credit")
    require(len({key(it.name) for it in credits}) == len(credits), "two credits have one name")
    owed: Owed = defaultdict(Counter)
    for line in books.lines:
        add_to_owed(owed, line, month)
    in_turn = sorted(
        credits, key=lambda it: (it.priority, it.until is None, it.until or 0, key(it.name))
    )
    return {key(it.name): drawn for it in in_turn if (drawn := draw_on(books, it, owed))}
