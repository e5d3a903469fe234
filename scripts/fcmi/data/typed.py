"""The columns of a Parquet file or of JSON lines, whose values have types."""

import io
import json
from collections import defaultdict
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from fcmi.data.columns import Column, spelled
from fcmi.errors import FcmiError

MOST_CELLS = 2**28
TOO_MANY = f"it has over {MOST_CELLS:,} cells, which is the limit"


def read_parquet(path: Path) -> list[Column]:
    """A named index is a column, unless the table has that column as well."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
        if file.metadata.num_rows * file.metadata.num_columns > MOST_CELLS:
            raise FcmiError(TOO_MANY)
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise FcmiError(f"it is not a readable Parquet file: {error}") from error
    if not len(frame):
        raise FcmiError("it has no rows")
    index, frame = frame.index, frame.reset_index(drop=True)
    levels = [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
    named = [(level.name, level) for level in levels if level.name]
    added = [(name, level) for name, level in named if not level.equals(frame.get(name))]
    return [
        Column(str(name), None, lambda row: f"row {row + 1}", values)
        for name, values in (*added, *frame.items())
    ]


def read_json_lines(content: bytes, mark: str) -> list[Column]:
    """An object on each line is a row. A key that it lacks is a missing value."""
    values: dict[str, list[Any]] = defaultdict(list)
    lines: list[int] = []
    for line, text in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"), 1):
        if text.strip():
            for name, value in _object(text, line).items():
                values[name] += [None] * (len(lines) - len(values[name])) + [value]
            lines.append(line)
            if len(lines) * len(values) > MOST_CELLS:
                raise FcmiError(TOO_MANY)
    if not lines:
        raise FcmiError("it has no rows")
    return [
        _column(
            name, cells + [None] * (len(lines) - len(cells)), lambda row: f"line {lines[row]}", mark
        )
        for name, cells in values.items()
    ]


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("it has a key twice")
    return found


DECODER = json.JSONDecoder(object_pairs_hook=_with_distinct_keys)


def _object(text: str, line: int) -> dict[str, Any]:
    try:
        if isinstance(row := DECODER.decode(text), dict):
            return row
        cause = f"it is a {type(row).__name__}"
    except (ValueError, RecursionError) as error:
        cause = str(getattr(error, "msg", error))
    raise FcmiError(
        f"line {line} is not a JSON object: {cause}. JSON is read as JSON lines, an object a row, "
        'which pandas writes with to_json(orient="records", lines=True)'
    )


def _column(name: str, cells: list[Any], place: Callable[[int], str], mark: str) -> Column:
    """Numbers and flags keep their type. Anything else is the text that a CSV file would hold."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({bool}, {int}, {float}, {int, float}) and inf not in cells and -inf not in cells:
        try:
            return Column(name, None, place, pa.array(cells, from_pandas=True).to_pandas())
        except (OverflowError, pa.ArrowInvalid):  # A whole number is too long for its type.
            pass
    text = pa.chunked_array(
        [["" if cell is None else spelled(cell, mark) for cell in cells]], pa.string()
    )
    column = Column(name, text, place, is_quoted=kinds == {str})
    if kinds & {list, dict}:
        row = next(row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
        column.fault = place(row), "it holds a list or an object, not one value. Flatten it"
    return column
