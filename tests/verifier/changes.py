"""The parts that bear on one month, and the usage that follows from them."""

from itertools import pairwise
from typing import NamedTuple

from .encoding import Span, read_document, require
from .headers import Scope
from .log import Log
from .parts import RowsChange, Segment, TableRow, UsageChange, read_part
from .run import Calendar
from .usage import Record, read_usage

Change = UsageChange | RowsChange


class DayUsage(NamedTuple):
    records: list[Record]
    sources: list[str]


def bears_on(scope: Scope, calendar: Calendar, tables: set[str]) -> bool:
    if scope.span is not None:
        return scope.span.overlaps(Span(calendar.hours[0].start, calendar.end))
    if scope.table is not None:
        return scope.table in tables
    has_begun = scope.first is None or scope.first <= calendar.period
    return has_begun and (scope.last is None or calendar.period <= scope.last)


def fits(scope: Scope, change: Change) -> bool:
    if isinstance(change, UsageChange):
        span = scope.span
        return span is not None and all(span.overlaps(it.extent) for it in change.segments)
    rows = change.removed + change.added
    tables = {row.table if isinstance(row, TableRow) else None for row in rows}
    return scope.span is None and tables <= {scope.table}


class Changes:
    def __init__(self, log: Log, calendar: Calendar, tables: set[str]) -> None:
        self.carried: list[Change] = []
        self.logged: list[tuple[int, Change]] = []
        self.records: dict[str, list[Record]] = {}
        self.table_leaves: list[int] = []
        segment_ids: dict[int, list[int]] = {}
        for header in log.headers:
            for scope, name in header.parts:
                if not bears_on(scope, calendar, tables):
                    continue
                leaf, change = read_document(log.blobs(name), "part", read_part)
                require(leaf == header.index, f"leaf {header.index} has another leaf's part")
                require(fits(scope, change), f"leaf {leaf} has a part outside its scope")
                if scope.table is not None:
                    self.table_leaves.append(leaf)
                if header.kind == "carry-over":
                    self.carried.append(change)
                else:
                    self.logged.append((leaf, change))
                for segment in change.segments if isinstance(change, UsageChange) else []:
                    self.add_segment(segment, log.blobs(segment.blob))
                    place = -1 if header.kind == "carry-over" else leaf
                    segment_ids.setdefault(place, []).append(segment.id)
        for (_, earlier), (leaf, later) in pairwise(sorted(segment_ids.items())):
            require(max(earlier) < min(later), f"leaf {leaf} has a segment before earlier ones")

    def add_segment(self, segment: Segment, data: bytes) -> None:
        records = read_document(data, "usage", read_usage)
        extent = Span(
            start=min((record.start for record in records), default=0),
            end=max((record.extent.end for record in records), default=0),
        )
        is_true = (len(records), extent) == (segment.records, segment.extent)
        require(is_true, f"segment {segment.id} has other records than its part says")
        self.records[segment.blob] = records

    def at(self, size: int) -> list[Change]:
        return self.carried + [change for index, change in self.logged if index < size]

    def segments_at(self, size: int) -> list[Segment]:
        segments: list[Segment] = []
        for change in self.at(size):
            if isinstance(change, UsageChange):
                if change.voids_source:
                    voided = ("usage", change.source)
                    segments = [it for it in segments if (it.kind, it.source) != voided]
                segments += change.segments
        return sorted(segments, key=lambda segment: segment.id)

    def day_usage(self, standing: list[Segment], day: Span) -> DayUsage:
        segments = [segment for segment in standing if segment.extent.overlaps(day)]
        withdrawn_by = {
            record.id: segment.id
            for segment in segments
            if segment.kind != "usage"
            for record in self.records[segment.blob]
        }
        kept: dict[tuple[int, str], tuple[Record, str]] = {}
        for segment in segments:
            for record in self.records[segment.blob] if segment.kind == "usage" else []:
                if record.extent.overlaps(day) and withdrawn_by.get(record.id, -1) < segment.id:
                    kept.setdefault((record.start, record.id), (record, segment.source))
        ordered = [kept[place] for place in sorted(kept)]
        return DayUsage([record for record, _ in ordered], [source for _, source in ordered])
