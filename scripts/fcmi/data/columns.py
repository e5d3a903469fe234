"""What the cells of a table's column mean. Where they could mean two things, it is an error."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcmi.data.arrays import folded, one_spelling
from fcmi.errors import FcmiError

NUMBER = r"^[+\-−]?[.,]?\d[\d.,]*([eE][+\-−]?\d+)?$"  # noqa: RUF001
PLAIN_NUMBER = r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?"
GROUPED = {mark: rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+" for mark in ".,"}
GAPS_AMONG_NUMBERS = ("", "na", "n/a", "#n/a", "nan", "<na>", "null", "?", "-")
GAPS_AMONG_TEXT = ("", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL")
MOSTLY = 0.8


@dataclass
class Column:
    name: str
    text: pa.ChunkedArray | None
    place: Callable[[int], str]
    """From a row to where a user finds it, such as `line 3`."""
    values: pd.Series | None = None
    """In place of `text`, from a file that has types."""
    missing: Sequence[str] | None = None
    """The user's own list of the texts that mean no value."""
    is_quoted: bool = False
    """Whether its file says that every cell is text, as JSON does."""
    position: int = 0
    fault: tuple[str, str] | None = None
    """Where and why it cannot be used. That is an error only if it is."""

    def checked(self) -> "Column":
        if self.fault:
            raise FcmiError(f"{self.fault[0]}, column {self.name!r}: {self.fault[1]}")
        return self

    @cached_property
    def cells(self) -> pa.ChunkedArray:
        if self.values is None:
            return self.text
        text = self.values.astype(object).map(str).where(self.values.notna(), "")
        return pa.chunked_array([pa.array(text.tolist(), pa.string())])

    @cached_property
    def is_typed_number(self) -> bool:
        """No decimal mark applies to such a column."""
        if self.values is None:
            return False
        return (
            self.values.dtype.kind in "biuf" or pd.api.types.infer_dtype(self.values) == "decimal"
        )

    def error(self, wrong: np.ndarray, cause: str) -> FcmiError:
        """About the first cell that is `wrong`, which takes the place of {} in `cause`."""
        row = int(wrong.argmax())
        cause = cause.replace("{}", repr(self.cells[row].as_py()), 1)
        return FcmiError(f"{self.place(row)}, column {self.name!r}: {cause}")

    def matches(self, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(self.cells, pattern).to_numpy()

    def _among(self, texts: Sequence[str], any_case: bool = False) -> np.ndarray:
        cells = pc.ascii_lower(self.cells) if any_case else self.cells
        return pc.is_in(cells, pa.array(texts, pa.string())).to_numpy()

    @cached_property
    def is_number(self) -> np.ndarray:
        return self.matches(NUMBER)

    @cached_property
    def _is_gap_if_numeric(self) -> np.ndarray:
        if self.missing is not None:
            return self._among(["", *self.missing])
        if self.is_number.all():
            return ~self.is_number
        return self._among([*GAPS_AMONG_NUMBERS, "\N{MINUS SIGN}"], any_case=True)

    @cached_property
    def is_numeric(self) -> bool:
        return bool((self.is_number | self._is_gap_if_numeric).all())

    @property
    def holds_numbers(self) -> bool:
        return self.is_numeric and bool(self.is_number.any())

    @cached_property
    def is_boolean(self) -> bool:
        if self.is_number.any():
            return False
        flags = self._among(["true", "false"], any_case=True)
        return bool(flags.any() and (flags | self._is_gap_if_numeric).all())

    @cached_property
    def is_gap(self) -> np.ndarray:
        """`NA` and `-` are gaps among numbers, but may be a region or a sign among words."""
        if self.values is not None and self.missing is None:
            return self._among([""])
        if self.missing is not None or self.holds_numbers or self.is_boolean:
            return self._is_gap_if_numeric
        return self._among(GAPS_AMONG_TEXT)

    def with_missing_numbers(self, mark: str) -> "Column":
        """A number in `missing` stands for every spelling of it: -999 for -999.0 too."""
        listed = [text for text in self.missing or () if re.fullmatch(PLAIN_NUMBER, text)]
        if not listed or not (self.is_typed_number or self._is_of_plain_numbers(mark)):
            return self
        wanted, values = np.array(listed, float), self.numbers(mark)
        if self.values is not None and str(self.values.dtype).lower() == "float32":
            wanted = wanted.astype(np.float32)
        spellings = pc.unique(self.cells.filter(np.isin(values, wanted))).to_pylist()
        return replace(self, missing=[*(self.missing or ()), *spellings]) if spellings else self

    def _is_of_plain_numbers(self, mark: str) -> bool:
        is_valid = self.matches(_spelling(mark)) | self._is_gap_if_numeric
        return bool(is_valid.all()) and not self._holds_codes()

    def numbers(self, mark: str) -> np.ndarray:
        """Floats, with NaN for gaps. True and false are 1 and 0."""
        if self.values is not None and self.is_typed_number:
            values = self.values.to_numpy(float, na_value=np.nan)
            return values if self.missing is None else np.where(self.is_gap, np.nan, values)
        gaps = self._is_gap_if_numeric
        if self.is_boolean:
            return np.where(gaps, np.nan, self._among(["true"], any_case=True))
        values = pc.cast(self._plain_numbers(mark), pa.float64()).to_numpy()
        if np.isinf(values).any():
            raise self.error(np.isinf(values), "{} is too large: it would be NaN or infinity")
        return values

    def _plain_numbers(self, mark: str) -> pa.ChunkedArray:
        """With a point, no grouping and null for gaps."""
        other, gaps = "," if mark == "." else ".", self._is_gap_if_numeric
        valid = self.matches(_spelling(mark))
        if not (valid | gaps).all():
            remedy = "A column of text goes in `one_hot` or `ignore`, or needs `as_frame: true`"
            raise self.error(~valid & ~gaps, f"{{}} is not a number. {remedy}")
        cells = pc.if_else(gaps, None, self.cells) if gaps.any() else self.cells
        for old, new in ((other, ""), (",", "."), ("\N{MINUS SIGN}", "-"), ("+", "")):
            if any(old.encode() in chunk.buffers()[2].to_pybytes() for chunk in cells.chunks):
                cells = pc.replace_substring(cells, old, new)
        return cells

    def words(self) -> np.ndarray:
        """Names of categories, with "" for gaps."""
        cells = pc.replace_substring(pc.if_else(self.is_gap, "", self.cells), "\N{MINUS SIGN}", "-")
        encoded = cells.combine_chunks().dictionary_encode()
        names = one_spelling(np.array(encoded.dictionary.to_pylist(), str))
        index, spellings = encoded.indices.to_numpy(), dict[str, str]()
        for position, name in enumerate(names.tolist()):
            first = spellings.setdefault(folded(name) or name, name)
            if first != name and self.values is None:
                cause = f"{{}} is also spelled {first!r}. Spell it one way"
                raise self.error(index == position, cause)
        return names[index]

    def names(self, mark: str) -> np.ndarray:
        """Labels or groups: numbers if that merges none of them, and otherwise text."""
        if self.is_gap.any():
            raise self.error(self.is_gap, "the value is missing ({}). Fill it or remove the row")
        if self.values is not None and self.values.dtype.kind in "iuf":
            return np.asarray(self.values)
        if self.values is not None or not self.is_number.all() or self._holds_codes():
            return self.words()
        encoded = self._plain_numbers(mark).combine_chunks().dictionary_encode()
        exact = [Decimal(text) for text in encoded.dictionary.to_pylist()]
        if any(number.adjusted() > 17 for number in exact):
            return self.words()
        whole = all(number == int(number) for number in exact)
        return np.array([int(n) if whole else float(n) for n in exact])[encoded.indices.to_numpy()]

    def _holds_codes(self) -> bool:
        """Whether some cells differ only in leading zeros, as 01 and 1 do, or are as 1.2.3 is."""
        if not self.matches(r"^[+-]?0\d|\..*\.\d{1,2}$").any():
            return False
        texts = pc.unique(self.cells.filter(self.is_number)).to_pylist()
        stripped = {re.sub(r"^([+-]?)0+(?=\d)", r"\1", text) for text in texts}
        return len(stripped) < len(texts) or bool(self.matches(r"\..*\.\d{1,2}$").any())

    def check_labels(self) -> None:
        """Refuse a label that could as well mark a missing one."""
        if self.missing is not None or self.values is not None:
            return
        labels = set(pc.unique(self.cells).to_pylist())
        has_initials = any(re.fullmatch("(?!(?i:na|no))[A-Z][A-Za-z]", label) for label in labels)
        fitting = {"-": "+" in labels, "na": has_initials}
        for label in sorted(labels):
            doubtful = label.lower() in GAPS_AMONG_NUMBERS and not fitting.get(label.lower())
            if label and doubtful and len(labels) > 2:
                cause = "the value is missing ({}). If that is a class, set `missing: []`"
                raise self.error(self._among([label]), cause)

    def series(self, mark: str) -> pd.Series:
        """With the type that pandas would give it, unless that would merge two of its values."""
        if self.values is not None:
            return self.values if self.missing is None else self.values.mask(self.is_gap)
        if self.is_quoted:
            return self.raw_text()
        if self.is_boolean:
            flags = pd.Series(self.numbers(mark) == 1)
            return flags.astype(object).mask(self.is_gap) if self.is_gap.any() else flags
        if not self.is_numeric:
            others = ~self.is_number & ~self._is_gap_if_numeric
            if self.is_number.sum() >= MOSTLY * (self.is_number | others).sum():
                raise self.error(others, "{} is not a number. If that is meant, list it in `text`")
        if not self.is_numeric or self._holds_codes():
            return self.raw_text()
        numbers = self.numbers(mark)
        if not (self.matches(r"^[+-]?\d+$") | self._is_gap_if_numeric).all():
            return pd.Series(numbers)
        largest = np.nanmax(np.abs(numbers), initial=0)
        if largest >= 2**63:
            return self.raw_text()
        whole = pc.cast(self._plain_numbers(mark), pa.int64())
        is_exact = largest < 2**53 or not whole.null_count
        return whole.to_pandas() if is_exact else pd.Series(whole.to_pylist(), dtype="Int64")

    def known_values(self, mark: str) -> pd.Series:
        """Numbers or flags if all its cells are, and otherwise the names of categories."""
        if self.values is not None or self.is_numeric or self.is_boolean:
            return self.series(mark)
        return pd.Series(self.words()).mask(self.is_gap)

    def raw_text(self) -> pd.Series:
        return pc.if_else(self.is_gap, None, self.cells).to_pandas()


def _spelling(mark: str) -> str:
    """The pattern of a number with this decimal mark."""
    digits = rf"((\d+|{GROUPED[',' if mark == '.' else '.']})([{mark}]\d*)?|[{mark}]\d+)"
    return rf"^[+\-−]?{digits}([eE][+\-−]?\d+)?$"  # noqa: RUF001


def spelled(cell: object, mark: str) -> str:
    """A cell that has a type, as a text file with this decimal mark would hold it."""
    if isinstance(cell, float):
        return "#N/A" if np.isnan(cell) else repr(cell).replace(".", mark)
    return str(cell).strip()


def decimal_mark(columns: list[Column], separator: str) -> str:
    """The one mark that the numbers use, provided that it cannot be grouping thousands."""
    columns = [column for column in columns if not column.is_typed_number]
    uses = {
        mark: [
            (column, rows)
            for column in columns
            if (rows := pc.match_substring(column.cells, mark).to_numpy() & column.is_number).any()
        ]
        for mark in ".,"
    }
    mark = "," if uses[","] else "."
    could_group = (mark == "," or separator == ";") and all(
        column.matches(rf"^[+\-−]?{GROUPED[mark]}$")[rows].all()  # noqa: RUF001
        for column, rows in uses[mark]
    )
    if uses[mark] and (could_group or all(uses.values())):
        column, rows = uses[mark][0]
        raise column.error(rows, "{} is ambiguous in this file. Set `decimal` to '.' or ','")
    return mark
