"""A set of files as one blob. The same files always give the same bytes, and so the same digest."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class File(NamedTuple):
    data: bytes
    executable: bool = False


def pack(files: Mapping[str, File]) -> bytes:
    """A name that ends in a slash is an empty folder."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, file in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o755 if file.executable else 0o644) << 16
            archive.writestr(entry, file.data)
    return buffer.getvalue()


class Archive(Mapping[str, File]):
    """Reads a packed blob, one file at a time."""

    def __init__(self, blob: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(blob))
        # Compressed entries are never ours, and could expand without limit.
        self._entries = {e.filename: e for e in self._zip.infolist() if e.compress_type == zipfile.ZIP_STORED}

    def __getitem__(self, name: str) -> File:
        entry = self._entries[name]
        return File(self._zip.read(entry), bool(entry.external_attr >> 16 & 0o100))

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
