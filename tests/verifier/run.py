"""The document chargebook/run, and its digest."""

from dataclasses import dataclass
from typing import NamedTuple

from .encoding import Reader, hash_of, many, require, signed, uint
from .facts import Carry, read_carry
from .movements import Movements, encode_movements, read_movements


class CalendarHour(NamedTuple):
    start: int
    local: int
    offset: int


class Calendar(NamedTuple):
    period: int
    hours: list[CalendarHour]
    end: int


class CallId(NamedTuple):
    day: int
    step: int
    part: int


class Call(NamedTuple):
    id: CallId
    request: str
    response: str
    evaluations: int


class Sharing(NamedTuple):
    step: int
    available: int
    amount: int
    weight: int


class Blocker(NamedTuple):
    kind: str
    subject: str
    size: int


class SourceTotal(NamedTuple):
    records: int
    gpu_hours: int
    other_quantity: int


@dataclass
class Run:
    engine: int
    rules: str
    calendar: Calendar
    facts: str
    usage: list[str]
    setups: list[str]
    calls: list[Call]
    movements: Movements
    sharings: list[Sharing]
    carry: Carry
    blockers: list[Blocker]
    origins: list[str]
    sources: dict[str, SourceTotal]
    spellings: dict[str, str]


def read_blocker(read: Reader) -> Blocker:
    kind, _message, _remedy = read.text(), read.text(), read.text()
    found = Blocker(kind, read.newer(read.text, ""), read.newer(read.signed, 0))
    _evidence = read.newer(lambda: read.optional(read.hash), None)
    return found


def read_sources(read: Reader) -> dict[str, SourceTotal]:
    return read.mapping(read.text, lambda: SourceTotal(read.uint(), read.signed(), read.signed()))


def read_run(read: Reader) -> Run:
    def hour() -> CalendarHour:
        return CalendarHour(read.signed(), read.signed(), read.signed())

    def call() -> Call:
        call_id = CallId(read.uint(), read.uint(), read.uint())
        return Call(call_id, read.hash(), read.hash(), read.uint())

    def sharing() -> Sharing:
        return Sharing(read.uint(), read.signed(), read.signed(), read.uint())

    engine = read.uint()
    require(engine in (1, 2), f"engine version {engine} is not specified")
    return Run(
        engine=engine,
        rules=read.hash(),
        calendar=Calendar(read.uint(), read.many(hour), read.signed()),
        facts=read.hash(),
        usage=read.many(read.hash),
        setups=read.many(read.hash),
        calls=read.many(call),
        movements=read_movements(read),
        sharings=read.many(sharing),
        carry=read_carry(read),
        blockers=read.many(lambda: read_blocker(read)),
        origins=read.many(read.hash),
        sources=read_sources(read),
        spellings=read.mapping(read.text, read.text),
    )


def encode_calendar(calendar: Calendar) -> bytes:
    hours = many(b"".join(map(signed, hour)) for hour in calendar.hours)
    return b"chargebook/calendar/1\n" + uint(calendar.period) + hours + signed(calendar.end)


def encode_call(call: Call) -> bytes:
    hashes = bytes.fromhex(call.request + call.response)
    return b"".join(map(uint, call.id)) + hashes + uint(call.evaluations)


def digest_input(run: Run) -> bytes:
    return b"".join(
        [
            b"chargebook/digest/1\n",
            uint(run.engine),
            bytes.fromhex(run.rules),
            bytes.fromhex(hash_of(encode_calendar(run.calendar))),
            bytes.fromhex(run.facts),
            many(map(bytes.fromhex, run.usage)),
            many(map(bytes.fromhex, run.setups)),
            many(map(encode_call, run.calls)),
            encode_movements(run.movements, layout=run.engine),
        ]
    )
