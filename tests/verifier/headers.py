"""The documents chargebook/header and chargebook/salted-carry."""

from dataclasses import dataclass
from typing import NamedTuple

from .encoding import Reader, Span, derived_salt, document, hash_of, text
from .leaves import ZEROS, Closing, Leaf


class Scope(NamedTuple):
    first: int | None
    last: int | None
    span: Span | None
    table: str | None


class ClosingHeader(NamedTuple):
    period: int
    posted_in: int
    carry: str
    bills: str


@dataclass
class Header:
    index: int
    time: int
    kind: str
    body: str
    months: list[int]
    closing: ClosingHeader | None
    parts: list[tuple[Scope, str]]


def read_header(read: Reader) -> Header:
    def closing() -> ClosingHeader:
        return ClosingHeader(read.uint(), read.uint(), read.hash(), read.hash())

    def scope() -> Scope:
        first, last = read.optional(read.uint), read.optional(read.uint)
        return Scope(first, last, read.optional(read.span), read.optional(read.text))

    return Header(
        index=read.uint(),
        time=read.signed(),
        kind=read.text(),
        body=read.hash(),
        months=read.many(read.uint),
        closing=read.optional(closing),
        parts=read.many(lambda: (scope(), read.hash())),
    )


def header_of(leaf: Leaf, body: str, parts: list[tuple[Scope, str]]) -> Header:
    """The header that follows from a whole leaf, whose hash is `body`."""
    event = leaf.event
    closing = None
    if isinstance(event, Closing):
        salt = derived_salt(leaf.salt, text("carry"))
        carry = hash_of(document("salted-carry", salt + bytes.fromhex(event.carry)))
        bills = event.bills.root if event.bills else ZEROS
        closing = ClosingHeader(event.period, event.posted_in, carry, bills)
    return Header(leaf.index, leaf.time, leaf.kind, body, leaf.months, closing, parts)
