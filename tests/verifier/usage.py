"""The documents chargebook/usage and chargebook/origins."""

from dataclasses import dataclass

from .encoding import Reader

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
