"""What a store records of its loss and its data."""

import json
import re
from typing import Any

import numpy as np
import xarray as xr

from fcmi.records import Json

SAME_ROWS_WHATEVER = ("label_noise", "embed")


def settings_of(store: xr.Dataset) -> Json:
    """Empty for a store that fcmi did not train."""
    try:
        settings = json.loads(store.attrs.get("settings", "{}"))
    except (TypeError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def class_names(store: xr.Dataset) -> np.ndarray:
    """The user's own label for each class index, or else the index."""
    if "classes" not in store["label"].attrs:
        return np.arange(int(store["label"].max()) + 1)
    names = [str(name) for name in json.loads(store["label"].attrs["classes"])]
    are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names)
    return np.array(names).astype(int if are_whole else object)


def clipped_share(store: xr.Dataset) -> float:
    """Of the held-out losses at one epoch. Where it is not recorded, those that equal 1."""
    if "loss" not in store:
        return 0.0
    if "clipped" in store["loss"].attrs:
        return float(store["loss"].attrs["clipped"])
    if "scale" not in _loss(store):
        return 0.0
    held_out = store["mask"].to_numpy()[..., None] != np.arange(2)
    return float((store["loss"].to_numpy()[held_out] == 1).mean())


def _loss(store: xr.Dataset) -> Json:
    loss = settings_of(store).get("loss")
    return loss if isinstance(loss, dict) else {}


def different_losses(first: xr.Dataset, second: xr.Dataset) -> str:
    """The two, if they differ. Unless both are recorded, only their values can tell."""
    stores = first, second
    if all(map(_loss, stores)):
        names = [_shown(_loss(store)) for store in stores]
    else:
        names = ["0 or 1" if _is_zero_one(store) else "between 0 and 1" for store in stores]
    return " and ".join(names) if names[0] != names[1] else ""


def _shown(loss: Json) -> str:
    rest = [f"{key} {value}" for key, value in loss.items() if key not in ("name", "function")]
    name = loss.get("name") or loss.get("function")
    return f"{name} ({', '.join(rest)})" if rest else str(name)


def _is_zero_one(store: xr.Dataset) -> bool:
    return "loss" not in store or bool(store["loss"].isin([0, 1]).all())


def have_same_rows(first: xr.Dataset, second: xr.Dataset) -> bool:
    """Whether an `example` means the same row in both, as far as they record it."""
    if ("group" in first) != ("group" in second) or _agree("group", first, second) is False:
        return False
    for name in ("inputs_checksum", "data_checksum"):
        if name in first.attrs and first.attrs[name] == second.attrs.get(name):
            return True
    if "data_checksum" in first.attrs and "data_checksum" in second.attrs:
        data = [settings_of(store).get("data", {}) for store in (first, second)]
        rows = [{k: v for k, v in each.items() if k not in SAME_ROWS_WHATEVER} for each in data]
        return data[0] != data[1] and rows[0] == rows[1]
    return _agree("label", first, second) is not False


def have_same_labels(first: xr.Dataset, second: xr.Dataset) -> bool:
    """Of stores of the same rows."""
    sums = [store.attrs.get("labels_checksum") for store in (first, second)]
    return sums[0] == sums[1] if all(sums) else _agree("label", first, second) is not False


def _agree(name: str, first: xr.Dataset, second: xr.Dataset) -> bool | None:
    """On the examples that both drew. None if that cannot be told."""
    if name not in first or name not in second:
        return None
    one, other = first[name].to_numpy(), second[name].to_numpy()
    if "example" not in first or "example" not in second:
        return np.array_equal(one, other) if np.array_equal(first["mask"], second["mask"]) else None
    examples: list[Any] = [store["example"].to_numpy() for store in (first, second)]
    _, here, there = np.intersect1d(examples[0], examples[1], return_indices=True)
    return np.array_equal(one.ravel()[here], other.ravel()[there])
