"""Reads the struct layouts that Go keeps for reflection out of a 64-bit ELF program."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

POINTER, SLICE, MAP, STRUCT = 22, 23, 21, 25
SCALARS = {1: "bool", 2: "int64", 5: "int32", 6: "int64", 8: "byte", 10: "int64", 14: "float", 24: "string"}
HEADER = 48  # the part that every type descriptor starts with


@dataclass
class GoField:
    name: str
    type: int
    tags: dict[str, str]


class GoProgram:
    """A type is known by the address of its descriptor."""

    def __init__(self, path: Path) -> None:
        self._file = path.read_bytes()
        sections = self._sections()
        self._types, offset, _ = sections[".data.rel.ro"]
        self._shift = self._types - offset
        _, offset, size = sections[".rela"]
        self._pointers = {at: to for at, _, to in struct.iter_unpack("<QQQ", self._file[offset : offset + size])}
        _, offset, size = sections[".data.rel.ro.typelink"]
        linked = [self._types + link for (link,) in struct.iter_unpack("<i", self._file[offset : offset + size])]
        targets = [self.element(link) for link in linked if self.kind(link) == POINTER]
        self.structs = {self.qualified_name(target): target for target in targets if self.kind(target) == STRUCT}

    def _sections(self) -> dict[str, tuple[int, int, int]]:
        (table,) = struct.unpack_from("<Q", self._file, 0x28)
        size, count, names = struct.unpack_from("<HHH", self._file, 0x3A)
        rows = [struct.unpack_from("<IIQQQQ", self._file, table + size * index) for index in range(count)]
        starts = [rows[names][4] + row[0] for row in rows]
        return {self._file[at : self._file.index(0, at)].decode(): row[3:] for at, row in zip(starts, rows)}

    def _number(self, layout: str, address: int) -> int:
        return int(struct.unpack_from(layout, self._file, address - self._shift)[0])

    def _text(self, address: int) -> tuple[str, int]:
        """A string behind its varint length, and the address after it."""
        length = bits = 0
        while True:
            byte = self._number("B", address)
            length, bits, address = length | (byte & 0x7F) << bits, bits + 7, address + 1
            if byte < 0x80:
                start = address - self._shift
                return self._file[start : start + length].decode(), address + length

    def kind(self, type_: int) -> int:
        return self._number("B", type_ + 23) & 0x1F

    def element(self, type_: int) -> int:
        return int(self._pointers[type_ + HEADER + (8 if self.kind(type_) == MAP else 0)])

    def qualified_name(self, struct_: int) -> str:
        """Such as k8s.io/api/core/v1.Pod; empty for an anonymous struct."""
        if not self._number("B", struct_ + 20) & 1:
            return ""
        name, _ = self._text(self._types + self._number("<i", struct_ + 40) + 1)
        package, _ = self._text(self._types + self._number("<i", struct_ + HEADER + 32) + 1)
        return f"{package}.{name.rsplit('.', 1)[-1]}"

    def fields(self, struct_: int) -> list[GoField]:
        found = []
        for index in range(self._number("<Q", struct_ + HEADER + 16)):
            row = self._pointers[struct_ + HEADER + 8] + 24 * index
            name, after = self._text(self._pointers[row] + 1)
            tags = self._text(after)[0] if self._number("B", self._pointers[row]) & 2 else ""
            found.append(GoField(name, self._pointers[row + 8], dict(re.findall(r'(\w+):"([^"]*)"', tags))))
        return found
