"""The documents chargebook/usage and chargebook/origins."""

from dataclasses import dataclass
from math import gcd

from .encoding import Reader, Span, document, signed, text, uint

TEXT_FIELDS = (
    "sku cost_center class compute_mode energy_boundary unit "
    "workload device node cluster labels measures"
).split()
WHOLE_FIELDS = "gpu_count numerator denominator memory_request memory_limit memory_used".split()
DECIMAL_FIELDS = "utilization energy_kwh tasks failed_tasks quantity".split()


@dataclass
class Record:
    id: str
    start: int
    end: int
    texts: dict[str, str]
    numbers: dict[str, int]
    """Only the numbers that the record has."""

    @property
    def is_gpu_time(self) -> bool:
        return "quantity" not in self.numbers

    @property
    def extent(self) -> Span:
        return Span(self.start, max(self.end, self.start + 1))

    @property
    def labels(self) -> dict[str, str]:
        return pairs(self.texts["labels"])


def pairs(joined: str) -> dict[str, str]:
    pieces = joined.split("\0")[:-1]
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def read_array(read: Reader, rows: int = 0) -> list[int]:
    """The array, with zeros added up to `rows`."""
    count, width = read.uint(), read.uint()
    numbers = [int.from_bytes(read.take(width), "little") for _ in range(count)]
    return numbers + [0] * (rows - count)


def read_texts(read: Reader) -> list[str]:
    lengths = read_array(read)
    joined = Reader(read.text().encode())
    return [joined.take(length).decode() for length in lengths]


def read_column(read: Reader, rows: int) -> list[str]:
    texts = read_texts(read)
    return [texts[index] for index in read_array(read, rows)]


def read_multiples(read: Reader) -> list[int]:
    unit = read.uint()
    return [unit * number for number in read_array(read)]


def read_usage(read: Reader) -> list[Record]:
    ids = read_texts(read)
    earliest = read.signed()
    starts = [earliest + offset for offset in read_multiples(read)]
    lengths = read_multiples(read)
    records = [
        Record(name, start, start + length, {}, {})
        for name, start, length in zip(ids, starts, lengths, strict=True)
    ]
    for field in TEXT_FIELDS:
        for record, value in zip(records, read_column(read, len(ids)), strict=True):
            record.texts[field] = value
    for field in WHOLE_FIELDS + DECIMAL_FIELDS:
        unit = read.uint()
        for record, stored in zip(records, read_array(read, len(ids)), strict=True):
            if stored:
                record.numbers[field] = (stored - 1) * unit
    return records


def encode_array(numbers: list[int]) -> bytes:
    largest = max(numbers, default=0)
    width = next(width for width in (1, 2, 4, 8, 16) if largest < 256**width)
    cells = b"".join(number.to_bytes(width, "little") for number in numbers)
    return uint(len(numbers)) + uint(width) + cells


def encode_trimmed(numbers: list[int]) -> bytes:
    """An array that stops after the last number that is not 0."""
    count = max((place + 1 for place, number in enumerate(numbers) if number), default=0)
    return encode_array(numbers[:count])


def encode_texts(values: list[str]) -> bytes:
    return encode_array([len(value.encode()) for value in values]) + text("".join(values))


def encode_column(values: list[str]) -> bytes:
    indexes = {value: index for index, value in enumerate(dict.fromkeys(["", *values]))}
    return encode_texts(list(indexes)) + encode_trimmed([indexes[value] for value in values])


def encode_multiples(numbers: list[int]) -> bytes:
    unit = gcd(*numbers) or 1
    return uint(unit) + encode_array([number // unit for number in numbers])


def encode_numbers(numbers: list[int | None]) -> bytes:
    unit = gcd(*(number or 0 for number in numbers)) or 1
    stored = [0 if number is None else number // unit + 1 for number in numbers]
    return uint(unit) + encode_trimmed(stored)


def encode_usage(records: list[Record]) -> bytes:
    earliest = min((record.start for record in records), default=0)
    fields = [
        encode_texts([record.id for record in records]),
        signed(earliest),
        encode_multiples([record.start - earliest for record in records]),
        encode_multiples([record.end - record.start for record in records]),
    ]
    for field in TEXT_FIELDS:
        fields.append(encode_column([record.texts[field] for record in records]))
    for field in WHOLE_FIELDS + DECIMAL_FIELDS:
        fields.append(encode_numbers([record.numbers.get(field) for record in records]))
    return document("usage", b"".join(fields))


def encode_origins(sources: list[str]) -> bytes:
    return document("origins", encode_column(sources))
