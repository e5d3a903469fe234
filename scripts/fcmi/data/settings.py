"""The `data` settings of an experiment: a built-in data set, the user's own, or generated data."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

from fcmi.data.builtin import BUILT_IN
from fcmi.files import users_path
from fcmi.records import (
    After,
    Before,
    Count,
    Limits,
    NonNegative,
    OneOf,
    Pixels,
    Positive,
    Record,
    Texts,
    added,
    listed,
)


def _repository_or_folder(model: str) -> str:
    if model.startswith("hf:") and not re.fullmatch(r"hf:[\w.-]+/[\w.-]+(@.+)?", model):
        raise ValueError("a repository is named `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`")
    return model


class Embedding(Record):
    """A frozen Hugging Face model that turns images or text into features."""

    model: Annotated[str, Limits(min_length=1), After(_repository_or_folder)]
    """`hf:OWNER/NAME`, with `@REVISION` or without, or a folder."""
    size: Pixels | None = None
    """The side in pixels that images are scaled to, in place of the model's own size."""
    pooling: Literal["mean", "cls", "max", "lasttoken"] | None = None
    """How a text's tokens are pooled, in place of the model's pooling and all that follows it."""
    prompt: str | None = None
    """What is put before each text, in place of the model's default prompt."""


def _model_as_mapping(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else value


class PoolData(Record):
    """Data with a fixed number of examples."""

    classes: Texts | None = None
    label_noise: Annotated[float, Limits(ge=0, le=1)] = 0.0
    embed: Annotated[Embedding, Before(_model_as_mapping)] | None = None

    def __post_init__(self) -> None:
        if self.classes and len(self.classes) < 2:
            raise ValueError("`classes` must list two or more")


class BuiltInData(PoolData):
    """The training split of a data set that has a name."""

    name: Literal[*BUILT_IN]  # type: ignore[valid-type]


def _line_or_false(value: Any) -> Any:
    if isinstance(value, str):  # As `--header` gives it. This key takes no text of its own.
        value = int(value) if value.isdecimal() else {"false": False}.get(value.lower())
    if value is not False and (not isinstance(value, int) or value < 1):
        raise ValueError("it must be the header's line, counted from 1, or false if there is none")
    return value and int(value)


class OwnData(PoolData):
    """A user's table, NPZ file or folder of images. docs/data.md describes each key.

    Columns, arrays, sheets and classes are named by text, which is never read as a position.
    """

    path: str
    label: str | Texts | None = None
    inputs: str | None = None
    ignore: Texts | None = None
    one_hot: Texts | None = None
    decimal: Literal[".", ","] | None = None
    size: Pixels | None = None
    group: str | None = None
    as_frame: bool = added(default=False)
    text: Texts | None = None
    categories: Texts | None = None
    missing: Annotated[tuple[str, ...], Before(listed)] | None = None
    sheet: str | None = None
    header: Annotated[Count | Literal[False], Before(_line_or_false)] | None = None
    separator: Annotated[str, Limits(pattern=r"^[\t -!#-~]$")] | None = None
    keep: Texts | None = None
    merged: Literal["repeat", "missing"] | None = None
    suffixes: Texts | None = None
    page: Count | None = None
    white: Positive | None = None
    allow_copies: bool = added(default=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.label, list):  # As it comes back from JSON.
            object.__setattr__(self, "label", tuple(self.label))

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the label's columns: none, one or several."""
        return (self.label,) if isinstance(self.label, str) else self.label or ()

    @property
    def column_names(self) -> list[str]:
        """Every column that these settings name."""
        lists = (self.ignore, self.one_hot, self.text, self.categories, self.keep)
        group = [self.group] if self.group else []
        return [*self.labels, *group, *(name for names in lists for name in names or ())]

    @property
    def file(self) -> Path:
        return users_path(self.path)


def name_key(name: str) -> str:
    """The form in which a name is looked up, to match in any case, spacing and Unicode form."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())
    return " ".join(text.split()).rstrip(".")


class Clusters(Record):
    """A Gaussian cluster for each class, on the corners of a hypercube of side 2 * separation."""

    classes: Annotated[int, Limits(ge=2, le=32)]
    separation: NonNegative


class GaussianData(Record):
    gaussian: Clusters


DATA_KINDS = OneOf({"name": BuiltInData, "path": OwnData, "gaussian": GaussianData})
Data = Annotated[BuiltInData | OwnData | GaussianData, DATA_KINDS]


class Location(Record):
    """Where official files are looked for, and a base URL that replaces the official ones."""

    data_dir: str = "."
    mirror: str | None = None

    @property
    def folder(self) -> Path:
        return users_path(self.data_dir)


class PoolSettings(Record):
    """All that decides a pool."""

    data: Annotated[BuiltInData | OwnData, DATA_KINDS]
    real: bool = False
    """Whether the labels are real targets, for regression."""
    needs_label: bool = added(default=True)
    seed: int = 0
    """The seed of the label noise."""
    checksum: str | None = None
    """The checksum that a user's pool had when the jobs were planned."""


class DrawSettings(Record):
    """All that decides supersamples and masks, beside n and the pool."""

    seed: int
    gaussian: Clusters | None = None
