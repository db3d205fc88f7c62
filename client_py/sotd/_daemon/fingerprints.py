"""Tells this very copy of the worker's code, or of the daemon, from any other."""

import hashlib
import os
import struct
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
NOTE = struct.pack("=III", 4, 20, 3) + b"GNU\0"  # The header of an ELF build id.
_NOTES = 4  # The kind of segment that holds it.


def id_of(binary: Path) -> bytes:
    """By the program headers, since tools that bundle libraries move the notes."""
    with binary.open("rb") as file:
        table, entry_size, count = struct.unpack("=32xQ14xHH", file.read(58))
        for index in range(count):
            file.seek(table + index * entry_size)
            kind, offset, size = struct.unpack("=I4xQ16xQ", file.read(40))
            file.seek(offset)
            if kind == _NOTES and (rest := file.read(size).partition(NOTE)[2]):
                return rest[:20]
    return b""


def digest_of_client(native_module: Path) -> bytes:
    """Variants call this code and rest on its answers, so another copy's may be wrong here."""
    digest = hashlib.sha256(id_of(native_module))
    for folder, subfolders, files in os.walk(PACKAGE):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(name for name in files if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb", buffering=0) as source:
                digest.update(source.read())
    return digest.digest()
