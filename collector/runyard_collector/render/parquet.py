"""Streams records as Parquet. The schema comes from their model, so it is the same whatever they hold."""

import io
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from runyard_core.errors import BadInput

MEDIA_TYPE = "application/vnd.apache.parquet"
ROW_GROUP_SIZE = 10_000


def parquet_chunks(model: type[BaseModel], records: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """Return the file's bytes, a row group at a time. Raise `BadInput` at once if pyarrow is missing."""
    try:
        import pyarrow.parquet
    except ImportError:
        remedy = "install Runyard with its extra `parquet`, or run: pip install pyarrow"
        raise BadInput(f"writing Parquet needs pyarrow; {remedy}") from None

    def chunks(rest: Iterator[Mapping[str, Any]]) -> Iterator[bytes]:
        schema, sink = pyarrow.schema(_arrow_type(model)), io.BytesIO()
        # The writer counts its own offsets, so the sink can be emptied as it goes.
        with pyarrow.parquet.ParquetWriter(sink, schema, compression="zstd") as writer:
            while batch := list(islice(rest, ROW_GROUP_SIZE)):
                writer.write_table(pyarrow.Table.from_pylist(batch, schema))
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
        yield sink.getvalue()

    return chunks(iter(records))


def _arrow_type(hint: Any) -> Any:
    import pyarrow

    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _arrow_type(parts[0])
    if origin in (Union, UnionType):
        (only,) = {_arrow_type(part) for part in parts if part is not NoneType}
        return only
    if origin is Literal:
        return _arrow_type(type(parts[0]))
    if origin is list:
        return pyarrow.list_(_arrow_type(parts[0]))
    if origin is dict:
        return pyarrow.map_(*map(_arrow_type, parts))
    if issubclass(hint, BaseModel):
        return pyarrow.struct(
            {name: _arrow_type(each.annotation) for name, each in hint.model_fields.items()}
        )
    return {
        bool: pyarrow.bool_(),
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        str: pyarrow.string(),
        datetime: pyarrow.timestamp("us", "UTC"),
    }[hint]
