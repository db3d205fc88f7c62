"""The file of `sotd cache export`: a header, CacheEntries with their lengths, and a zero length."""

import itertools
import struct
from collections.abc import Iterator
from typing import BinaryIO

_HEADER = b"sotd cache export 1\n"
_LENGTH = struct.Struct("<I")


def write(path: str, entries: Iterator[bytes]) -> int:
    first = list(itertools.islice(entries, 1))  # A refusal must not cost the last export.
    count = 0
    with open(path, "wb") as file:
        file.write(_HEADER)
        for entry in itertools.chain(first, entries):
            file.write(_LENGTH.pack(len(entry)) + entry)
            count += 1
        file.write(_LENGTH.pack(0))
    return count


def read(file: BinaryIO) -> Iterator[bytes]:
    """Raises ValueError if the file is not a whole export."""

    def take(size: int) -> bytes:
        if len(data := file.read(size)) < size:
            raise ValueError(f"{file.name} is cut short")
        return data

    if file.read(len(_HEADER)) != _HEADER:
        raise ValueError(f"{file.name} was not written by `sotd cache export`")
    while size := _LENGTH.unpack(take(_LENGTH.size))[0]:
        yield take(size)
