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

from fcmi.base.errors import FcmiError
from fcmi.data.pool import unify_normal_forms
from fcmi.data.settings import name_key

NUMBER = r"^[+\-−]?[.,]?\d[\d.,]*([eE][+\-−]?\d+)?$"  # noqa: RUF001
PLAIN_NUMBER = r"[+-]?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?"
GROUPED = {mark: rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+" for mark in ".,"}
"""For each mark, the pattern of a whole number whose thousands it separates."""
SPACED = r"^[+\-\x{2212}]?\d{1,3}([\p{Zs}'\x{2019}]\d{3})+([.,]\d+)?$"
"""A number whose thousands are set apart by any kind of space, or by an apostrophe."""
MISSING_AMONG_NUMBERS = ("", "na", "n/a", "#n/a", "nan", "<na>", "null", "?", "-")
MISSING_AMONG_TEXT = ("", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL")
MOSTLY_NUMBERS = 0.8
"""If this share of a column's values are numbers, a word among them is refused as a typo."""


@dataclass
class Column:
    """One column of a table, as text or as typed values. `mark` is always the decimal mark."""

    name: str
    text: pa.ChunkedArray | None
    place: Callable[[int], str]
    """Says where a user finds the row with a given index, such as `line 3`."""
    values: pd.Series | None = None
    """The values from a file that has types, in place of `text`."""
    missing: Sequence[str] | None = None
    """The user's own list of the texts that mean no value."""
    is_quoted: bool = False
    """Whether its file says that every cell is text, as JSON does."""
    position: int = 0
    """Its index among the cells of a line."""
    fault: tuple[str, str] | None = None
    """Where and why the column is unreadable. `checked` raises it, unless it is ignored."""

    def checked(self) -> "Column":
        if self.fault:
            raise FcmiError(f"{self.fault[0]}, column {self.name!r}: {self.fault[1]}")
        return self

    @cached_property
    def cells(self) -> pa.ChunkedArray:
        """The column as text, with "" where a typed value is missing."""
        if self.values is None:
            return self.text
        text = self.values.astype(object).map(str).where(self.values.notna(), "")
        return pa.chunked_array([pa.array(text.tolist(), pa.string())])

    @cached_property
    def is_typed_number(self) -> bool:
        """Whether the file stores the column as numbers, to which no decimal mark applies."""
        if self.values is None:
            return False
        return (
            self.values.dtype.kind in "biuf" or pd.api.types.infer_dtype(self.values) == "decimal"
        )

    def error(self, wrong: np.ndarray, cause: str) -> FcmiError:
        """An error about the first cell that is `wrong`, whose text replaces {} in `cause`."""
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
    def _is_missing_if_numeric(self) -> np.ndarray:
        if self.missing is not None:
            return self._among(["", *self.missing])
        if self.is_number.all():
            return ~self.is_number
        return self._among([*MISSING_AMONG_NUMBERS, "\N{MINUS SIGN}"], any_case=True)

    @cached_property
    def is_numeric(self) -> bool:
        return bool((self.is_number | self._is_missing_if_numeric).all())

    @property
    def holds_numbers(self) -> bool:
        return self.is_numeric and bool(self.is_number.any())

    @cached_property
    def is_boolean(self) -> bool:
        if self.is_number.any():
            return False
        flags = self._among(["true", "false"], any_case=True)
        return bool(flags.any() and (flags | self._is_missing_if_numeric).all())

    @cached_property
    def is_missing(self) -> np.ndarray:
        """Which cells are missing. `NA` and `-` are among numbers, but not among words."""
        if self.values is not None and self.missing is None:
            return self._among([""])
        if self.missing is not None or self.holds_numbers or self.is_boolean:
            return self._is_missing_if_numeric
        return self._among(MISSING_AMONG_TEXT)

    def with_missing_numbers(self, mark: str) -> "Column":
        """Add to `missing` the column's other spellings of its numbers, as -999.0 for -999.

        An entry with a leading zero, such as "007", is a code, and stands only for itself.
        """
        listed = [text for text in self.missing or () if re.fullmatch(PLAIN_NUMBER, text)]
        if not listed or not (self.is_typed_number or self._is_of_plain_numbers(mark)):
            return self
        wanted, values = np.array(listed, float), self.as_numbers(mark)
        if self.values is not None and str(self.values.dtype).lower() == "float32":
            wanted = wanted.astype(np.float32)
        spellings = pc.unique(self.cells.filter(np.isin(values, wanted))).to_pylist()
        return replace(self, missing=[*(self.missing or ()), *spellings]) if spellings else self

    def _is_of_plain_numbers(self, mark: str) -> bool:
        is_valid = self.matches(_number_pattern(mark)) | self._is_missing_if_numeric
        return bool(is_valid.all()) and not self._holds_codes()

    def as_numbers(self, mark: str) -> np.ndarray:
        """The column as floats, with NaN where missing. True and false are 1 and 0."""
        if self.values is not None and self.is_typed_number:
            values = self.values.to_numpy(float, na_value=np.nan)
            return values if self.missing is None else np.where(self.is_missing, np.nan, values)
        absent = self._is_missing_if_numeric
        if self.is_boolean:
            return np.where(absent, np.nan, self._among(["true"], any_case=True))
        values = pc.cast(self._plain_numbers(mark), pa.float64()).to_numpy()
        if np.isinf(values).any():
            raise self.error(np.isinf(values), "{} is too large: it would be NaN or infinity")
        return values

    def _plain_numbers(self, mark: str) -> pa.ChunkedArray:
        """The cells with a decimal point, no thousands separator, and null where missing."""
        other, absent = "," if mark == "." else ".", self._is_missing_if_numeric
        valid = self.matches(_number_pattern(mark))
        if not (valid | absent).all():
            remedy = "A column of text goes in `one_hot` or `ignore`, or needs `as_frame: true`"
            raise self.error(~valid & ~absent, f"{{}} is not a number. {remedy}")
        cells = pc.if_else(absent, None, self.cells) if absent.any() else self.cells
        for old, new in ((other, ""), (",", "."), ("\N{MINUS SIGN}", "-"), ("+", "")):
            if any(old.encode() in chunk.buffers()[2].to_pybytes() for chunk in cells.chunks):
                cells = pc.replace_substring(cells, old, new)
        return cells

    def as_categories(self) -> np.ndarray:
        """The column as names of categories, each spelled one way, with "" where missing."""
        cells = pc.replace_substring(
            pc.if_else(self.is_missing, "", self.cells), "\N{MINUS SIGN}", "-"
        )
        encoded = cells.combine_chunks().dictionary_encode()
        names = unify_normal_forms(np.array(encoded.dictionary.to_pylist(), str))
        index, spellings = encoded.indices.to_numpy(), dict[str, str]()
        for position, name in enumerate(names.tolist()):
            first = spellings.setdefault(name_key(name) or name, name)
            if first != name and self.values is None:
                cause = f"{{}} is also spelled {first!r}. Spell it one way"
                raise self.error(index == position, cause)
        return names[index]

    def as_names(self, mark: str) -> np.ndarray:
        """The column as labels or groups: numbers if that merges no codes, and otherwise text."""
        if self.is_missing.any():
            raise self.error(
                self.is_missing, "the value is missing ({}). Fill it or remove the row"
            )
        if self.values is not None and self.values.dtype.kind in "iuf":
            return np.asarray(self.values)
        if self.values is not None or not self.is_number.all() or self._holds_codes():
            return self.as_categories()
        encoded = self._plain_numbers(mark).combine_chunks().dictionary_encode()
        exact = [Decimal(text) for text in encoded.dictionary.to_pylist()]
        if any(number.adjusted() > 17 for number in exact):
            return self.as_categories()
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
            doubtful = label.lower() in MISSING_AMONG_NUMBERS and not fitting.get(label.lower())
            if label and doubtful and len(labels) > 2:
                cause = "the value is missing ({}). If that is a class, set `missing: []`"
                raise self.error(self._among([label]), cause)

    def as_series(self, mark: str) -> pd.Series:
        """The column with the type that pandas would infer, unless that merges two values."""
        if self.values is not None:
            return self.values if self.missing is None else self.values.mask(self.is_missing)
        if self.is_quoted:
            return self.as_text()
        if self.is_boolean:
            flags = pd.Series(self.as_numbers(mark) == 1)
            return flags.astype(object).mask(self.is_missing) if self.is_missing.any() else flags
        if not self.is_numeric:
            self.refuse_spaced(" or, if it is a code, list the column in `text`")
            others = ~self.is_number & ~self._is_missing_if_numeric
            if self.is_number.sum() >= MOSTLY_NUMBERS * (self.is_number | others).sum():
                raise self.error(others, "{} is not a number. If that is meant, list it in `text`")
        if not self.is_numeric or self._holds_codes():
            return self.as_text()
        numbers = self.as_numbers(mark)
        if not (self.matches(r"^[+-]?\d+$") | self._is_missing_if_numeric).all():
            return pd.Series(numbers)
        largest = np.nanmax(np.abs(numbers), initial=0)
        if largest >= 2**63:
            return self.as_text()
        whole = pc.cast(self._plain_numbers(mark), pa.int64())
        is_exact = largest < 2**53 or not whole.null_count
        return whole.to_pandas() if is_exact else pd.Series(whole.to_pylist(), dtype="Int64")

    def refuse_spaced(self, other_remedy: str = "") -> None:
        """Refuse a column of numbers of which some have spaces or apostrophes between digits."""
        is_spaced = self.matches(SPACED)
        if is_spaced.any() and (is_spaced | self.is_number | self._is_missing_if_numeric).all():
            cause = "{} has marks between its thousands. Save it without them"
            raise self.error(is_spaced, cause + other_remedy)

    def as_covariate(self, mark: str) -> pd.Series:
        """The column as numbers or booleans if all its cells are, and otherwise as categories."""
        if self.values is not None or self.is_numeric or self.is_boolean:
            return self.as_series(mark)
        return pd.Series(self.as_categories()).mask(self.is_missing)

    def as_text(self) -> pd.Series:
        return pc.if_else(self.is_missing, None, self.cells).to_pandas()


def _number_pattern(mark: str) -> str:
    """The pattern of a number with this decimal mark."""
    digits = rf"((\d+|{GROUPED[',' if mark == '.' else '.']})([{mark}]\d*)?|[{mark}]\d+)"
    return rf"^[+\-−]?{digits}([eE][+\-−]?\d+)?$"  # noqa: RUF001


def cell_text(cell: object, mark: str) -> str:
    """A typed value as the text that a CSV file with this decimal mark would hold."""
    if isinstance(cell, float):
        return "#N/A" if np.isnan(cell) else repr(cell).replace(".", mark)
    return str(cell).strip()


def decimal_mark(columns: list[Column], separator: str) -> str:
    """The decimal mark of these columns' numbers. One that could group thousands is refused."""

    def uses_of(mark: str) -> list[tuple[Column, np.ndarray]]:
        return [
            (column, rows)
            for column in columns
            if not column.is_typed_number
            if (rows := pc.match_substring(column.cells, mark).to_numpy() & column.is_number).any()
        ]

    commas = uses_of(",")
    if not commas and separator != ";":
        return "."
    points = uses_of(".")
    mark, uses = (",", commas) if commas else (".", points)
    grouped = rf"^[+\-−]?{GROUPED[mark]}$"  # noqa: RUF001
    could_group = all(column.matches(grouped)[rows].all() for column, rows in uses)
    if uses and (could_group or (commas and points)):
        column, rows = uses[0]
        raise column.error(rows, "{} is ambiguous in this file. Set `decimal` to '.' or ','")
    return mark
