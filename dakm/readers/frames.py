"""Tables whose columns have types: Parquet, Feather, Stata and ARFF. Also workbooks."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers.delimited import Sheet
from dakm.readers.table import HEAD_ROWS, PANEL_CELLS, Panel, Table, as_panel
from dakm.readers.text import DATE, as_word, is_number, read_text
from dakm.readers.variables import Parts, check_packed

NO_NAME = "__index_level_0__"
Batches = Callable[[int], Iterator[pa.RecordBatch]]


class ArrowTable(Table):
    """`batches` gives the rows, at most so many at a time. The last `n_added` columns are not among the file's own."""

    def __init__(self, batches: Batches, index: Sequence[str], n_added: int, origin: str, scratch: Path) -> None:
        super().__init__(origin, scratch)
        first = next((batch for batch in batches(HEAD_ROWS) if len(batch)), None)
        if first is None:
            raise InputError(f"{origin} has no rows; expected one for each sample.")
        self.batches, self.types, self.names = batches, first.schema.types, tuple(map(as_word, first.schema.names))
        self.index, self.n_added = tuple(map(first.schema.names.index, index)), n_added
        first = first[: max(20, 2**17 // len(self.names))]
        columns = ([""] * len(first) if pa.types.is_nested(one.type) else one.to_pylist() for one in first.columns)
        self.head = [list(map(as_word, row)) for row in zip(*columns, strict=True)]
        is_plain = (pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in self.types)
        self.as_written |= {column for column, plain in enumerate(is_plain) if not plain}

    def panels(self, kept: Sequence[int]) -> Iterator[Panel]:
        spare = {*self.named_ids(), *self.claimed}
        numeric = [kind for column, kind in enumerate(self.types) if column not in spare]
        is_wide = any(kind in (pa.float64(), pa.int64(), pa.int32()) or pa.types.is_temporal(kind) for kind in numeric)
        dtype = pa.float64() if is_wide or any(map(DATE.fullmatch, self.head[0])) else pa.float32()
        batches = self.batches(min(2**16, max(256, PANEL_CELLS // self.width)))
        return (as_panel(batch, kept, dtype) for batch in batches if len(batch))


def read_parquet(path: Path, scratch: Path) -> Table:
    """A file, or a folder of parts as Dask, Spark and Arrow write it."""
    streamed = ds.ParquetFileFormat(default_fragment_scan_options=ds.ParquetFragmentScanOptions(pre_buffer=False))
    dataset = ds.dataset(path, format=streamed, partitioning="hive" if path.is_dir() else None)
    # Part 10 comes after part 9.
    parts = sorted(dataset.get_fragments(), key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part.path))
    check_limit("samples", sum(part.metadata.num_rows for part in parts), str(path))
    schemas = [dataset.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    # pandas stores a frame's index as columns or, if it is a range, as three numbers.
    levels = [(one.pandas_metadata or {}).get("index_columns", []) for one in schemas[1:]]
    index = [level if isinstance(level, str) else level["name"] or NO_NAME for level in levels[0]]
    if is_added := bool(index) and index[0] not in schema.names:
        schema = schema.append(pa.field(index[0], pa.int64()))

    def batches(size: int) -> Iterator[pa.RecordBatch]:
        for part, own in zip(parts, levels, strict=True):
            span = np.arange(own[0]["start"], own[0]["stop"], own[0]["step"]) if _is_range(own) else None
            for batch in part.to_batches(schema, batch_size=size, batch_readahead=1):
                if span is not None:
                    batch = batch.set_column(schema.get_field_index(index[0]), index[0], pa.array(span[: len(batch)]))
                    span = span[len(batch) :]
                yield batch

    return ArrowTable(batches, index, int(is_added), str(path), scratch)


def _is_range(levels: list) -> bool:
    return bool(levels) and isinstance(levels[0], dict)


def from_frame(frame: pd.DataFrame, origin: str, scratch: Path) -> Table:
    table = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=True)
    index = table.schema.pandas_metadata["index_columns"]
    return ArrowTable(table.to_batches, index, len(index), origin, scratch)


def read_feather(path: Path, scratch: Path) -> Table:
    check_limit("samples", ds.dataset(path, format="feather").count_rows(), str(path))
    return from_frame(pd.read_feather(path), str(path), scratch)


def read_stata(path: Path, scratch: Path) -> Table:
    return from_frame(pd.read_stata(path), str(path), scratch)


def read_arff(path: Path, scratch: Path) -> Table:
    import arff

    # The library has no type for dates, which dakm reads from their text.
    found = arff.loads(re.sub(r"(?im)^(@attribute\s+('[^']*'|\S+)\s+)date\b.*", r"\1string", read_text(path)))
    frame = pd.DataFrame(found["data"], columns=[name for name, _ in found["attributes"]])
    return from_frame(frame, str(path), scratch)


def read_workbook(path: Path, scratch: Path) -> Parts:
    from python_calamine import CalamineWorkbook

    check_packed(path)
    book = CalamineWorkbook.from_path(path)
    sheets = {name: Sheet(book.get_sheet_by_name(name).to_python(skip_empty_area=False)) for name in book.sheet_names}
    parts = Parts({name: sheet for name, sheet in sheets.items() if sheet.head})
    # A few lines with no number in them are notes.
    tables = [name for name, sheet in sheets.items() if len(sheet.head) > 9 or _has_number(sheet)]
    parts.main = tables[0] if len(tables) == 1 else None
    return parts


def _has_number(sheet: Sheet) -> bool:
    return any(is_number(cell) for row in sheet.head for cell in row.cells)
