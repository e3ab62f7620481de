"""The cost centers over time. A cost center is known by its key, which also orders it."""

from itertools import pairwise

from .arithmetic import key
from .movements import Parents
from .rules import CostCenter, Rules

UNASSIGNED = "unassigned"


class Tree:
    def __init__(self, rules: Rules) -> None:
        declared = [*rules.cost_centers, CostCenter(UNASSIGNED, (), None, [], None, None)]
        self.centers = {key(center.name): center for center in declared}
        self.keys = sorted(self.centers)
        self.by_name = {name: center for center in self.keys for name in self.names(center)}

    def names(self, center: str) -> list[str]:
        """The cost center's key, and the keys of its aliases."""
        return [center, *map(key, self.centers[center].aliases)]

    def find(self, name: str | None) -> str | None:
        return None if name is None else self.by_name.get(key(name))

    def is_open(self, center: str, local: int) -> bool:
        until = self.centers[center].until
        return until is None or local < until

    def open_hours(self, center: str, local_hours: range) -> int:
        return sum(self.is_open(center, local) for local in local_hours)

    def parents(self, center: str, local: int) -> Parents:
        declared = self.centers[center]
        made = [parent for start, parent in declared.moves if start <= local]
        parent = self.find(made[-1] if made else declared.parent)
        return () if parent is None else self.lineage(parent, local)

    def lineage(self, center: str, local: int) -> Parents:
        return (center, *self.parents(center, local))

    def is_under(self, center: str, top: str | None, local: int) -> bool:
        """Every cost center is under None."""
        return top is None or top in self.lineage(center, local)

    def stretches(self, center: str, local_hours: range) -> list[range]:
        cuts = {
            start
            for mover, declared in self.centers.items()
            for start, _ in declared.moves
            if start in local_hours and mover in self.lineage(center, start - 1)
        }
        edges = sorted({local_hours.start, *cuts, local_hours.stop})
        return [range(start, stop) for start, stop in pairwise(edges)]
