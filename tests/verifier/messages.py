"""The messages of docs/abi.md, and a module's manifest."""

import json
import struct
from collections.abc import Hashable, Iterable
from itertools import accumulate
from typing import Any

from .encoding import Reader, require

BYTE, INT, LONG, DECIMAL, TEXT = 1, 2, 3, 4, 5
WIDTHS = {BYTE: 1, INT: 4, LONG: 8, DECIMAL: 16, TEXT: 4}
NO_DECIMAL = -(2**127)
NO_TEXT = 0xFFFFFFFF
HEADER = struct.Struct("<4sIII")
DIRECTORY_ROW = struct.Struct("<IIIII")


def is_signed(cell_type: int) -> bool:
    return cell_type not in (BYTE, TEXT)


class Request:
    """Collects columns in order, and lays them out."""

    def __init__(self) -> None:
        self.columns: list[tuple[str, int, list[int]]] = []
        self.strings: list[bytes] = []

    def add(self, name: str, cell_type: int, cells: Iterable[int]) -> None:
        self.columns.append((name, cell_type, list(cells)))

    def decimals(self, name: str, cells: Iterable[int | None]) -> None:
        self.add(name, DECIMAL, (NO_DECIMAL if cell is None else cell for cell in cells))

    def texts(self, name: str, cells: Iterable[str]) -> None:
        """Adds a string for every row."""
        self.shared_texts(name, enumerate(cells))

    def distinct_texts(self, name: str, cells: Iterable[str]) -> None:
        """Adds a string for each distinct value."""
        self.shared_texts(name, ((cell, cell) for cell in cells))

    def shared_texts(self, name: str, cells: Iterable[tuple[Hashable, str | None]]) -> None:
        """Rows with the same first value share one string. None is not reported."""
        numbers: dict[Hashable, int] = {}
        column = []
        for shared_by, value in cells:
            if value is not None and shared_by not in numbers:
                numbers[shared_by] = len(self.strings)
                self.strings.append(value.encode())
            column.append(numbers.get(shared_by, NO_TEXT))
        self.add(name, TEXT, column)

    def encode(self) -> bytes:
        columns = [
            *self.columns,
            ("text.ends", INT, list(accumulate(map(len, self.strings)))),
            ("text.bytes", BYTE, list(b"".join(self.strings))),
        ]
        out = bytearray(HEADER.size)
        data_offsets = []
        for _, cell_type, cells in columns:
            out += bytes(-len(out) % 8)
            data_offsets.append(len(out))
            for cell in cells:
                out += cell.to_bytes(WIDTHS[cell_type], "little", signed=is_signed(cell_type))
        directory = bytearray()
        for (name, cell_type, cells), offset in zip(columns, data_offsets, strict=True):
            spelt = name.encode()
            directory += DIRECTORY_ROW.pack(len(out), len(spelt), cell_type, len(cells), offset)
            out += spelt
        out += bytes(-len(out) % 8)
        HEADER.pack_into(out, 0, b"CBAB", 1, len(out), len(columns))
        return bytes(out + directory)


class Response:
    def __init__(self, data: bytes) -> None:
        magic, version, directory, count = HEADER.unpack_from(data)
        require((magic, version) == (b"CBAB", 1), "a response is not a message of version 1")
        self.columns: dict[str, list[int]] = {}
        for place in range(count):
            row = DIRECTORY_ROW.unpack_from(data, directory + place * DIRECTORY_ROW.size)
            name_offset, name_length, cell_type, rows, offset = row
            width = WIDTHS[cell_type]
            require(offset + rows * width <= len(data), "a column is outside its response")
            self.columns[data[name_offset : name_offset + name_length].decode()] = [
                int.from_bytes(data[at : at + width], "little", signed=is_signed(cell_type))
                for at in range(offset, offset + rows * width, width)
            ]

    def numbers(self, name: str) -> list[int]:
        return self.columns.get(name, [])

    def texts(self, name: str) -> list[str]:
        joined = bytes(self.numbers("text.bytes"))
        edges = [0, *self.numbers("text.ends")]
        return [joined[edges[index] : edges[index + 1]].decode() for index in self.numbers(name)]


def manifest_of(module: bytes) -> dict[str, Any]:
    """The JSON in the module's custom section."""
    read = Reader(module)
    read.take(8)
    while True:
        is_custom = read.take(1) == b"\0"
        section = Reader(read.take(read.uint()))
        if is_custom and section.text() == "chargebook.manifest":
            manifest: dict[str, Any] = json.loads(section.data[section.offset :])
            return manifest
