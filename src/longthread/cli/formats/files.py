"""Finds the text in a file, a zip or a folder. Nothing is unpacked to disk."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from longthread.cli.formats.rows import Source
from longthread.errors import InputError
from longthread.runtime import limits

_TEXT = {".json", ".jsonl", ".ndjson", ".txt", ".csv", ".tsv"}
_ADVICE = {
    ".html": "Export the conversations as JSON, and not as HTML.",
    ".zip": "Unpack it, and import the zips that are in it.",
    ".xml": "Save a spreadsheet as CSV, and a document as text.",
}


@dataclass(frozen=True)
class Member:
    path: str
    size: int
    load: Callable[[], bytes]
    packed: bool = True

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def kind(self) -> str:
        return PurePosixPath(self.path).suffix.lower()

    @property
    def is_text(self) -> bool:
        return not self.packed or self.kind in _TEXT

    def source(self) -> Source:
        source, data = Source("", self.path, self.packed), self.load()
        try:
            source.text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise source.problem(line, "this is not UTF-8; save the file as UTF-8") from None
        if (at := source.text.find("\0")) >= 0:
            line = source.text.count("\n", 0, at) + 1
            raise source.problem(line, "this is not text; save the file as UTF-8")
        return source


def _unzip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    # `zipfile` stops at the size that an entry declares only for these two methods.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
        raise InputError(f"{entry.filename} has a password or an unusual compression. Unpack it.")
    try:
        with archive.open(entry) as file:
            return file.read(entry.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError):
        raise InputError(f"The zip is damaged at {entry.filename}. Download it again.") from None


def _in_zip(file: BinaryIO, name: str) -> list[Member]:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise InputError("The zip is damaged or incomplete. Download it again.") from None
    # iOS calls every chat `_chat.txt`, and puts its title in the name of the zip.
    folder = f"{name}/" * ("WhatsApp" in name)
    return [
        Member(folder + e.filename.replace("\\", "/"), e.file_size, partial(_unzip, archive, e))
        for e in archive.infolist()
        if not e.filename.endswith("/")
    ]


def _in_folder(folder: Path) -> list[Member]:
    paths = islice((path for path in folder.rglob("*") if path.is_file()), limits.IMPORT_FILES + 1)
    top = Path(folder.resolve().name)
    return [
        Member((top / path.relative_to(folder)).as_posix(), path.stat().st_size, path.read_bytes)
        for path in paths
    ]


def members(file: BinaryIO | Path, name: str, most: int) -> list[Member]:
    """In the order of their names. The text among them takes at most `most` bytes."""
    too_large = f"over {most:,} bytes. Split it, or import its files one by one."
    if isinstance(file, Path):
        found = _in_folder(file)
    else:
        if not file.seekable():
            file = io.BytesIO(file.read(most + 1))
            if len(file.getbuffer()) > most:
                raise InputError(f"The file is {too_large}")
        start = file.tell()
        is_zip, size = file.read(4) in (b"PK\3\4", b"PK\5\6"), file.seek(0, io.SEEK_END) - start
        file.seek(start)
        if not is_zip:
            if size > most:
                raise InputError(f"The file is {too_large}")
            return [Member(name, size, partial(file.read, size), packed=False)]
        found = _in_zip(file, name)
    if len(found) > limits.IMPORT_FILES:
        raise InputError(f"There are over {limits.IMPORT_FILES:,} files. Import them in parts.")
    found = [m for m in found if not m.name.startswith(".") and "__MACOSX/" not in m.path]
    if sum(member.size for member in found if member.is_text) > most:
        raise InputError(f"Unpacked, the text is {too_large}")
    return sorted(found, key=lambda member: member.path)


def advice(found: list[Member]) -> str:
    """For a zip or folder in which no conversation was found."""
    kinds = {member.kind for member in found}
    return next((said for kind, said in _ADVICE.items() if kind in kinds), "")
