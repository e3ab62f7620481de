"""The document chargebook/leaf. An event keeps only the fields that some check needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .encoding import ZEROS, Mismatch, Reader
from .facts import Draws, Entry, read_draws, read_entry
from .invoices import InvoicesRoot, read_invoices_root
from .run import Blocker, SourceTotal, read_blocker, read_sources

NO_CONTROLS: tuple[int | None, tuple[str, ...]] = (None, ())
NO_IDENTITY: tuple[str, ...] = ("unrecorded", "", "", "")


class Chart(NamedTuple):
    cost_centers: dict[str, str]
    pools: dict[str, str]
    costs: str | None
    entries: str | None
    receivables: dict[str, str]
    others: dict[str, str]


class RulesChange(NamedTuple):
    rules: str
    controls: tuple[int | None, tuple[str, ...]]
    chart: Chart | None


class OtherRules(NamedTuple):
    period: int
    rules: str


class ManualEntry(NamedTuple):
    period: int
    entry: Entry


class KeyChange(NamedTuple):
    key: str
    endorsement: str | None
    replaces_lost: bool


class Recoding(NamedTuple):
    posted_in: int
    codes: dict[int, str]
    periods: list[int]


class Remark(NamedTuple):
    """Any other event, with the month that it is shown to."""

    period: int | None = None


class Acceptance(NamedTuple):
    kind: str
    reason: str
    extent: tuple[str, int] | None


class Bills(NamedTuple):
    salt: str
    root: str


class Corrected(NamedTuple):
    rules: str
    rules_at_close: str
    spellings: dict[str, str]
    is_public: bool


@dataclass
class Closing:
    period: int
    posted_in: int
    facts_at: int
    repriced: bool
    digest: str
    run: str
    posted: str
    carry: str
    other_blockers: list[Blocker]
    accepted: list[Acceptance]
    sources: dict[str, SourceTotal]
    codes: str | None
    bills: Bills | None
    corrected: Corrected | None
    total_drawn: Draws
    invoices: InvoicesRoot


Event = RulesChange | OtherRules | ManualEntry | KeyChange | Recoding | Remark | Closing


@dataclass
class Leaf:
    index: int
    time: int
    reason: str
    kind: str
    event: Event
    salt: str

    @property
    def months(self) -> list[int]:
        match self.event:
            case Closing(period=period, posted_in=posted_in):
                return sorted({period, posted_in})
            case Recoding(periods=periods, posted_in=posted_in):
                return sorted({*periods, posted_in})
            case OtherRules(period) | ManualEntry(period) | Remark(int(period)):
                return [period]
        return []


def read_identity(read: Reader) -> tuple[str, ...]:
    return tuple(read.text() for _ in NO_IDENTITY)


def read_person(read: Reader) -> tuple[str, ...]:
    return (read.text(), *read_identity(read))


def read_proposal(read: Reader) -> tuple[int, tuple[str, ...]] | None:
    return read.optional(lambda: (read.uint(), read_person(read)))


def read_rules_change(read: Reader) -> RulesChange:
    def chart() -> Chart:
        return Chart(
            cost_centers=read.mapping(read.text, read.text),
            pools=read.mapping(read.text, read.text),
            costs=read.optional(read.text),
            entries=read.optional(read.text),
            receivables=read.mapping(read.text, read.text),
            others=read.mapping(read.text, read.text),
        )

    rules, _book = read.hash(), read.hash()
    _proposal = read.newer(lambda: read_proposal(read), None)
    controls = read.newer(lambda: (read.optional(read.signed), read.texts()), NO_CONTROLS)
    return RulesChange(rules, controls, read.newer(lambda: read.optional(chart), None))


def read_closing(read: Reader) -> Closing:
    def extent() -> tuple[str, int] | None:
        return read.optional(lambda: (read.text(), read.signed()))

    def corrected() -> Corrected:
        return Corrected(read.hash(), read.hash(), read.mapping(read.text, read.text), read.flag())

    return Closing(
        period=read.uint(),
        posted_in=read.uint(),
        facts_at=read.uint(),
        repriced=read.flag(),
        digest=read.hash(),
        run=read.hash(),
        posted=read.hash(),
        carry=read.hash(),
        other_blockers=read.many(lambda: read_blocker(read)),
        accepted=read.many(lambda: Acceptance(read.text(), read.text(), read.newer(extent, None))),
        sources=read_sources(read),
        codes=read.newer(lambda: read.optional(read.hash), None),
        bills=read.newer(lambda: read.optional(lambda: Bills(read.hash(), read.hash())), None),
        corrected=read.newer(lambda: read.optional(corrected), None),
        total_drawn=read_draws(read),
        invoices=read.newer(lambda: read_invoices_root(read), InvoicesRoot()),
    )


def read_event(read: Reader, kind: str) -> Event:
    def touches() -> object:
        return read.optional(read.span)

    def hashes() -> object:
        return read.many(read.hash)

    match kind:
        case "rules":
            return read_rules_change(read)
        case "other-rules":
            other, _book = OtherRules(read.uint(), read.hash()), read.hash()
            return other
        case "entry":
            return ManualEntry(read.uint(), read_entry(read))
        case "approval":
            period, _leaves = read.uint(), read.many(read.uint)
            return Remark(period)
        case "close" | "restate":
            return read_closing(read)
        case "codes":
            posted_in, codes = read.uint(), read.mapping(read.uint, read.hash)
            return Recoding(posted_in, codes, read.newer(lambda: read.many(read.uint), []))
        case "key":
            return KeyChange(read.text(), read.optional(read.text), read.newer(read.flag, False))
        case "note":
            _topic, _text = read.text(), read.text()
            return Remark(read.newer(lambda: read.optional(read.uint), None))

    def receipt() -> object:
        return read.signed(), read.hash(), read.uint(), read.uint()

    def posts() -> list[object]:
        return read.newer(lambda: read.many(receipt), [])

    unused_fields: dict[str, list[Callable[[], object]]] = {
        "usage": [read.text, read.hash, read.uint, read.uint, read.uint, touches, hashes, posts],
        "sheet": [read.text, read.hash],
        "void-records": [read.texts, touches, hashes],
        "void-source": [read.text, read.uint, touches],
        "carry-over": [read.uint],
    }
    if kind not in unused_fields:
        raise Mismatch(f"the event {kind} is not specified")
    for field in unused_fields[kind]:
        field()
    return Remark()


def read_leaf(read: Reader) -> Leaf:
    index, time = read.uint(), read.signed()
    _actor, reason, kind = read.text(), read.text(), read.text()
    event = read_event(read, kind)
    _identity = read.newer(lambda: read_identity(read), NO_IDENTITY)
    return Leaf(index, time, reason, kind, event, read.newer(read.hash, ZEROS))
