"""The pools, lines and transfers of a period, as they build up."""

from collections import Counter, defaultdict
from dataclasses import replace

from .arithmetic import key, spread
from .drivers import without_zeros
from .facts import Charged, Pool
from .month import Month
from .movements import Line, Movements, Parents, Part, Transfer
from .run import Blocker
from .steps import Step


class Books:
    def __init__(self, month: Month) -> None:
        self.month = month
        self.pools = defaultdict(Pool, {step.pool: Pool() for step in month.steps})
        for pool, cost in month.costs().items():
            self.pools[pool] = Pool(funded=True, residual=cost)
        self.lines: list[Line] = []
        self.transfers: list[Transfer] = []
        self.blockers: list[Blocker] = []
        # By pool and cost center, or None for the rest of the residual: how much of what each
        # earlier period left the true-ups have shared.
        self.trued_up: defaultdict[tuple[str, str | None], Counter[int]] = defaultdict(Counter)

    def true_up(self, step: Step, center: str | None, left: dict[int, int]) -> None:
        trued_up = self.trued_up[step.pool, center]
        for period, amount in left.items():
            trued_up[period] += step.share_of(amount - trued_up[period])

    def trued_up_before(self, step: Step, center: str | None) -> int:
        own = {carry.period for carry in self.month.earlier(step)}
        trued_up = self.trued_up[step.pool, center]
        return sum(amount for period, amount in trued_up.items() if period not in own)

    def post(self, line: Line) -> None:
        """Adds a line that changes only its pool's residual."""
        self.lines.append(line)
        if line.pool:
            self.pools[key(line.pool)].residual -= line.amount

    def bill(self, line: Line, *, is_priced: bool = False) -> None:
        """Adds a line that also counts in its pool's `charged` and `parts`."""
        self.post(line)
        if not line.pool:
            return
        pool = self.pools[key(line.pool)]
        center = key(line.cost_center)
        before = pool.charged.get(center, Charged())
        priced = before.priced + (line.amount if is_priced else 0)
        pool.charged[center] = Charged(priced, before.billed + line.amount)
        for parents, part in line.parts.items():
            sums = pool.parts.setdefault(center, {})
            sums[parents] = sums.get(parents, 0) + part.amount

    def enter(self, pool: str, center: str, amount: int) -> None:
        entered = self.pools[pool].entered
        entered[center] = entered.get(center, 0) + amount

    def transfer(self, step: Step, target: str, amount: int) -> None:
        if target != step.pool:
            self.pools[step.pool].residual -= amount
            self.pools[target].residual += amount
            self.pools[target].funded = True
            self.transfers.append(Transfer(step.book.name, step.pool, target, amount))

    def split(self, line: Line, sizes: dict[Parents, int]) -> Line:
        """The line, with its quantity and amount spread over parents by their sizes."""
        groups = sorted(sizes)
        quantities = spread(line.quantity, (sizes[parents] for parents in groups))
        amounts = spread(line.amount, (sizes[parents] for parents in groups))
        parts = dict(zip(groups, map(Part, quantities, amounts), strict=True))
        return replace(line, parts=self.month.tidy(key(line.cost_center), parts))

    def split_by_days(self, line: Line, step: Step) -> Line:
        tree = self.month.tree
        center = key(line.cost_center)
        hours: Counter[Parents] = Counter()
        for stretch in self.month.stretches_in_scope(step, center):
            hours[tree.parents(center, stretch.start)] += tree.open_hours(center, stretch)
        return self.split(line, hours)

    def movements(self) -> Movements:
        lines = sorted(self.lines, key=lambda line: key(line.cost_center))
        return Movements(self.month.costs(), self.transfers, lines, [], self.month.cost_credits())

    def carried_pools(self) -> dict[str, Pool]:
        return {
            name: replace(pool, entered=without_zeros(pool.entered))
            for name, pool in self.pools.items()
        }
