import io
import sys
from datetime import UTC, datetime

import pyarrow.parquet
import pytest

from runyard_collector.render import parquet
from runyard_core.errors import BadInput
from runyard_core.results.rows import ResultRow
from tests.collector.results import row


def written(rows):
    data = b"".join(parquet.parquet_chunks(ResultRow, (each.model_dump() for each in rows)))
    return pyarrow.parquet.read_table(io.BytesIO(data))


def test_rows_come_back_whole_under_one_schema(monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_SIZE", 2)
    full = row(
        "unscored",
        task="=é\0",
        error={"kind": "image", "message": "no"},
        flags=["a"],
        rewards={"style": 0.5},
        skills_used={"django": None},
        behaviours={"ran_check": True, "wrote_test": False},
        timings={"agent": 2},
        input_tokens=2**53 + 1,
        finished_at=datetime(2026, 1, 2, 3, 4, 5, 6000, UTC),
    )
    rows = [row(), row(model=None), full, row("fail"), row()]
    table = written(rows)
    assert [ResultRow(**each) for each in table.to_pylist(maps_as_pydicts="strict")] == rows
    assert table.schema == written([]).schema
    assert table.column_names == list(ResultRow.model_fields)
    types = {name: str(table.schema.field(name).type) for name in ("turns", "reward", "started_at", "error")}
    assert types == {
        "turns": "int64",
        "reward": "double",
        "started_at": "timestamp[us, tz=UTC]",
        "error": "struct<kind: string, message: string>",
    }


def test_a_row_group_is_sent_before_the_next_is_read(monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_SIZE", 2)
    records = iter([row().model_dump()] * 5)
    assert len(next(parquet.parquet_chunks(ResultRow, records))) > 100
    assert len(list(records)) == 3


def test_without_pyarrow_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(BadInput, match=r"needs pyarrow; .* extra `parquet`"):
        parquet.parquet_chunks(ResultRow, [])
