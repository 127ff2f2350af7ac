"""Reads the rows of a data set from JSON Lines or JSON, plain or gzipped, or from Parquet."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, AnyStr, TextIO

from runyard_core.errors import BadInput
from runyard_core.spec.maxima import MAX_DATA_MB, MAX_LINES, MAX_ROW_MB, MAX_ROWS, MAX_UNPACKED_MB
from runyard_core.spec.nodes import check_data_values
from runyard_core.spec.text_files import NOT_UTF8, has_wide_start

_MAX_DOCUMENT_CHARS = MAX_DATA_MB << 20
_STARTS_DOCUMENT = re.compile(r"\s*(?:\[\s*[{\]]|[{\[]\s*$)")
_SEPARATORS = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class Row:
    place: str
    """`FILE:LINE`, or for Parquet `FILE: row N`."""
    fields: Any = None
    error: str | None = None
    """Why it cannot be parsed."""


def read_rows(file: Path, label: str, columns: Collection[str]) -> Iterator[Row]:
    """Yield each row. Messages call the file `label`. Of Parquet, only `columns` are read."""
    return _parquet_rows(file, label, columns) if is_parquet(file) else _json_rows(file, label)


def is_parquet(file: Path) -> bool:
    with _reading(file.name), file.open("rb") as content:
        return content.read(4) == b"PAR1"


def start_of_json(file: Path) -> str:
    """Return the start of a file that looks like JSON, and otherwise nothing."""
    try:
        with _open_text(file, file.name) as text:
            start = text.read(512)
            is_json = start.lstrip().startswith(("{", "[")) and "\0" not in start
            return start + text.read(4 << 20) if is_json else ""
    except BadInput:
        return ""


def missing_extra(purpose: str, package: str) -> BadInput:
    remedy = f"install Runyard with its extra `swebench`, or run: pip install {package}"
    return BadInput(f"{purpose} needs {package}; {remedy}")


def numbered_lines(lines: Iterable[AnyStr], label: str) -> Iterator[tuple[int, AnyStr]]:
    """Yield the lines that are not blank. A small gzipped file can hold any number of either kind."""
    size = 0
    for number, line in enumerate(lines, 1):
        size += len(line)
        if size > MAX_UNPACKED_MB << 20 or number > MAX_LINES:
            raise BadInput.at(
                label, f"more than {MAX_UNPACKED_MB >> 10} GiB or {MAX_LINES:,} lines; split it"
            )
        if line.strip():
            yield number, line


def check_row_count(places: Iterable[str], things: str) -> None:
    """Count the rows before any is written as a task, which takes far longer."""
    for place in islice(places, MAX_ROWS, None):
        raise BadInput.at(place, f"more than {MAX_ROWS:,} {things}; split the file")


def check_line(line: str | bytes, place: str) -> None:
    if len(line) > MAX_ROW_MB << 20:
        raise BadInput.at(place, f"longer than {MAX_ROW_MB} MB; expected one row a line")
    check_data_values(line, place)


def _json_rows(file: Path, label: str) -> Iterator[Row]:
    with _open_text(file, label) as text:
        lines = numbered_lines(iter(lambda: text.readline(_MAX_DOCUMENT_CHARS + 1), ""), label)
        if (first := next(lines, None)) is None:
            return
        number, line = first
        if has_wide_start(line.encode(errors="surrogateescape")):
            raise BadInput.at(f"{label}:{number}", NOT_UTF8)
        if line.startswith("version https://git-lfs"):
            raise BadInput.at(label, "only a pointer to the data; fetch that with `git lfs pull`")
        if _STARTS_DOCUMENT.match(line):
            yield from _document_rows("\n" * (number - 1) + line + text.read(_MAX_DOCUMENT_CHARS), label)
            return
        opening = [first, *islice(lines, 1)]
        if not any(line.lstrip().startswith("{") and "\0" not in line[:8] for _, line in opening):
            raise BadInput.at(f"{label}:{number}", "not JSON Lines, JSON or Parquet; save it as one of those")
        yield from (_line_row(line, f"{label}:{number}") for number, line in chain(opening, lines))


def _line_row(line: str, place: str) -> Row:
    check_line(line, place)
    try:
        return Row(place, json.loads(line))
    except (ValueError, RecursionError) as error:
        return Row(place, error=f"not valid JSON ({_why(error)}); expected one whole object on each line")


def _document_rows(document: str, label: str) -> Iterator[Row]:
    """Read a list of objects, or indented objects one after another, and keep the line of each."""
    if len(document) > _MAX_DOCUMENT_CHARS:
        raise BadInput.at(label, f"more than {MAX_DATA_MB} MB of JSON; save it as JSON Lines")
    check_data_values(document, label)
    document = document.rstrip()
    at, end, line, counted = 0, len(document), 1, 0
    is_list = document.lstrip().startswith("[")
    if is_list:
        at, end = document.index("[") + 1, end - document.endswith("]")
    decoder = json.JSONDecoder()
    while (gap := _SEPARATORS.match(document, at)) and (at := gap.end()) < end:
        line, counted = line + document.count("\n", counted, at), at
        try:
            fields, at = decoder.raw_decode(document, at)
        except (ValueError, RecursionError) as error:
            place = f"{label}:{getattr(error, 'lineno', line)}"
            raise BadInput.at(place, f"not valid JSON ({_why(error)}); mend it, or fetch it again") from None
        yield Row(f"{label}:{line}", fields)
    if is_list and document[at:] != "]":
        raise BadInput.at(label, "its list is never closed, so it may be cut short; fetch it again")


def _why(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return "too deep or too long a value"


def _parquet_rows(file: Path, label: str, columns: Collection[str]) -> Iterator[Row]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise missing_extra(f"{label} is Parquet, which", "pyarrow") from None
    try:
        with pyarrow.parquet.ParquetFile(file) as table:
            names = table.schema_arrow.names
            batches = table.iter_batches(64, columns=[name for name in names if name in columns])
            rows, size = (batch.slice(n, 1) for batch in batches for n in range(len(batch))), 0
            for number, row in enumerate(rows, 1):
                place, size = f"{label}: row {number}", size + row.nbytes
                if row.nbytes > MAX_ROW_MB << 20:
                    raise BadInput.at(place, f"larger than {MAX_ROW_MB} MB; remove it")
                if size > MAX_UNPACKED_MB << 20:
                    raise BadInput.at(label, f"more than {MAX_UNPACKED_MB >> 10} GiB once unpacked; split it")
                yield Row(place, row.to_pylist()[0])
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise BadInput.at(label, f"not a whole Parquet file ({error}); fetch it again") from None


@contextmanager
def _open_text(file: Path, label: str) -> Iterator[TextIO]:
    """Bytes that are not UTF-8 become surrogates, so that the check of a row can name their field."""
    with _reading(label), file.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
            yield text


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise BadInput.at(label, f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
