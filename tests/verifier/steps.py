"""A step of the book, with what its manifest and its setup say."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .arithmetic import ONE, key, rounded
from .matching import match_name
from .messages import Response
from .rules import BookStep, Term
from .tree import Tree

STAGES = ("price", "adjust", "allocate")
WINDOW_MONTHS = {None: 1, "quarter": 3, "year": 12}
OUTDATED_MODULES = (
    "07504c451c9eb84594d593e2ab9bb8d6805d830e40ca562d095531a386847b7c",
    "158a2d7560d3a62316ea34a9e27c6b55779364bc8f03733d6b883b86c2e241c4",
)


class Rule(NamedTuple):
    name: str
    on: str
    unit: str


@dataclass(eq=False)
class Step:
    number: int
    book: BookStep
    policy_name: str
    stage: str
    grain: str | None
    reads: list[str]
    rules: list[Rule]
    reasons: list[str]
    skus: list[str]
    named_pools: list[str]
    aliases: list[tuple[str, str]]
    is_base: bool
    is_outdated: bool
    pool: str
    scope: str | None
    term: Term
    fiscal_offset: int
    match: str
    """The name of the step's match."""

    @property
    def drivers(self) -> list[str]:
        return [read.removeprefix("driver.") for read in self.reads if read.startswith("driver.")]

    def window(self, period: int) -> range:
        months = WINDOW_MONTHS[self.book.window]
        first = period - (period - self.fiscal_offset) % months
        return range(first, first + months)

    def share_of(self, money: int) -> int:
        return rounded(money * (ONE if self.book.share is None else self.book.share), ONE)


def term_in_force(book: BookStep, stage: str, tree: Tree) -> Term:
    scope = tree.find(book.scope)
    if stage != "adjust" or scope is None:
        return book.term
    ends = [end for end in (book.term.until, tree.centers[scope].until) if end is not None]
    return Term(book.term.start, min(ends, default=None))


def set_up(
    number: int,
    book: BookStep,
    manifest: dict[str, Any],
    setup: Response,
    tree: Tree,
    engine: int,
    fiscal_offset: int,
) -> Step:
    stage = manifest["stage"]
    added_rules = map(
        Rule,
        setup.texts("setup.rule_names"),
        setup.texts("setup.rule_subjects"),
        setup.texts("setup.rule_units"),
    )
    targets = [key(target) for target in sorted(set(setup.texts("setup.targets")))]
    centers = [(target, tree.find(target)) for target in targets]
    says_base = manifest.get("base", False) or setup.numbers("setup.base") == [1]
    return Step(
        number=number,
        book=book,
        policy_name=manifest["name"],
        stage=stage,
        grain=manifest.get("grain"),
        reads=list(dict.fromkeys(manifest.get("reads", []) + setup.texts("setup.reads"))),
        rules=[*(Rule(**rule) for rule in manifest.get("rules", [])), *added_rules],
        reasons=manifest["reasons"],
        skus=[key(sku) for sku in setup.texts("setup.skus")],
        named_pools=[target for target in targets if target.startswith("pool:")],
        aliases=[(name, center) for name, center in centers if center and center != name],
        is_base=stage == "price" and says_base,
        is_outdated=engine >= 2 and book.module in OUTDATED_MODULES,
        pool=key(book.pool),
        scope=tree.find(book.scope),
        term=term_in_force(book, stage, tree),
        fiscal_offset=fiscal_offset,
        match=match_name(book.conditions),
    )
