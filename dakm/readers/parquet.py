"""Parquet tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers.table import PANEL_CELLS, Table


def read_parquet(path: Path, scratch: Path) -> Table:
    return ParquetTable(path)


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.path = path
        with pq.ParquetFile(path) as file:
            if not file.metadata.num_rows:
                raise InputError(f"{path} has no rows; expected one for each sample.")
            check_limit("samples", file.metadata.num_rows, str(path))
            self.schema = file.schema_arrow
            self.names = tuple(self.schema.names)
            self.head = _text(next(file.iter_batches(batch_size=50))).tolist()
        # pandas stores a frame's index as the last column, unless the index only counts the rows.
        index = (self.schema.pandas_metadata or {}).get("index_columns", [])
        if len(index) == 1 and index[0] in self.names:
            self.id_column = self.names.index(index[0])

    def cells(self, columns: Sequence[int]) -> np.ndarray:
        return np.concatenate([_text(batch) for batch in self._batches(columns)])

    def panels(self, columns: Sequence[int]) -> Iterator[np.ndarray]:
        for field in map(self.schema.field, columns):
            if not any(test(field.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)):
                raise InputError(
                    f"{self.path}: column {field.name!r} holds {field.type}; expected numbers. "
                    f"Choose the columns to read, as in {self.path}:2..-1"
                )
        for batch in self._batches(columns):
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if column.null_count:
                    raise InputError(f"{self.path}: column {name!r} has empty cells; expected numbers. Fill them in.")
            yield np.column_stack([column.to_numpy(zero_copy_only=False) for column in batch.columns])

    def _batches(self, columns: Sequence[int]) -> Iterator[Any]:
        names = [self.schema.field(column).name for column in columns]
        with pq.ParquetFile(self.path) as file:
            for batch in file.iter_batches(batch_size=max(256, PANEL_CELLS // len(names)), columns=names):
                yield batch.select(names)


def _text(batch: Any) -> np.ndarray:
    columns = [
        ["" if value is None else str(value).strip() for value in column.to_pylist()] for column in batch.columns
    ]
    return np.array(columns).T
