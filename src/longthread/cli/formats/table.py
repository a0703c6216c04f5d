"""CSV: one message in each row, under a header."""

import csv
import io

from longthread.cli.formats import records
from longthread.cli.formats.fields import column, spaced
from longthread.cli.formats.rows import Conversation, Hints, Place, Source
from longthread.runtime import limits

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_SPEAKERS = {"role", "name", "name_id", "inbound", "direction", "kind"}


def find_header(text: str) -> tuple[int, str] | None:
    """The index and separator of the header, below any title lines."""
    for number, line in enumerate(text[:100_000].split("\n")[:_TITLE_LINES]):
        for separator in _SEPARATORS:
            fields = {known[0] for cell in line[:5000].split(separator) if (known := column(cell))}
            if "content" in fields and fields & _SPEAKERS:
                return number, separator
    return None


def _records(source: Source, header_at: int, separator: str) -> list[records.Record]:
    csv.field_size_limit(limits.IMPORT_BYTES)
    text = io.StringIO(spaced(source.text).split("\n", header_at)[-1])
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line, found = header_at + 1, []
    try:
        header = [name.strip() for name in next(reader)]
        records.record(Place(source, line), [(name, "") for name in header])
        line = header_at + reader.line_num + 1
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                cause = f"there are more cells than columns; quote text with {separator!r}"
                raise source.problem(line, cause)
            if any(cells) and cells != header:
                found.append(records.record(Place(source, line), zip(header, cells, strict=False)))
            line = header_at + reader.line_num + 1
    except csv.Error as error:
        raise source.problem(line, f"this is not CSV ({error})") from None
    return found


def read(source: Source, header: tuple[int, str], hints: Hints) -> list[Conversation]:
    found = _records(source, *header)
    ids = [each.fields.pop("id", "") for each in found]
    # An id that its rows share is the ticket's.
    if all(ids) and 1 < len(set(ids)) < len(ids):
        for each, id_ in zip(found, ids, strict=True):
            each.fields.setdefault("conversation", id_)
    return records.conversations(found, hints)
