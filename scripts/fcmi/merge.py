"""Merge the records of training runs into a store."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fcmi import __version__
from fcmi.errors import FcmiError
from fcmi.files import read_arrays
from fcmi.losses import LOSSES
from fcmi.runfiles import read_runs
from fcmi.store import FORMAT_VERSION
from fcmi.training.task import prediction_epochs


def merge_files(runs: list[Path], supersamples: list[Path], settings: dict[str, Any]) -> xr.Dataset:
    parts = [read_arrays(path, "y", "example", "checksum") for path in supersamples]
    data: dict[str, Any] = {
        name: np.concatenate([p[name] for p in parts])
        for name in ("y", "example")
        if name in parts[0]
    }
    data["checksum"] = parts[0].get("checksum", np.array("generated from the seed"))
    return build_store(np.concatenate([read_runs(path) for path in runs]), data, settings)


def build_store(records: np.ndarray, data: dict[str, Any], settings: dict[str, Any]) -> xr.Dataset:
    """`data` has `y` (supersample, pair, side), `checksum` and, from a pool, `example`."""
    y, learner = data["y"], settings["learner"]
    runs = _as_grid(records, len(y), settings["masks"])
    outputs, loss = runs["output"], LOSSES[settings["loss"]["name"]]
    per_run, per_example = ("supersample", "run", "epoch"), ("supersample", "pair", "side")
    store = xr.Dataset(
        {
            "mask": (("supersample", "run", "pair"), runs["mask"]),
            "seed": (("supersample", "run"), runs["seed"]),
        }
    )
    if loss.output != "values":
        store["label"] = per_example, y
        labels = outputs if loss.output == "labels" else outputs.argmax(-1)
        store["prediction"] = (*per_run, "pair", "side"), labels
    if loss.output != "labels":
        losses = loss(outputs, y[:, None, None], settings["loss"].get("scale"))
        store["loss"] = (*per_run, "pair", "side"), losses
    if "example" in data:
        store["example"] = per_example, data["example"]
    if np.isfinite(runs["sgld_sum"]).any():
        about = {
            "batch_size": min(learner["batch_size"], y.shape[1]),
            "noise": learner["sgld"]["noise"],
        }
        store["sgld_sum"] = per_run, runs["sgld_sum"], about
    if every := learner.get("predict_every"):
        store["epoch"] = prediction_epochs(learner["epochs"], every)
    else:
        store = store.squeeze("epoch")
    return store.assign_attrs(_provenance(records, str(data["checksum"]), settings))


def _as_grid(records: np.ndarray, supersamples: int, masks: int) -> np.ndarray:
    """The records shaped (supersample, run). A missing run is an error, never a smaller sample."""
    index = {key: row for row, key in enumerate(records[["supersample", "run"]].tolist())}
    try:
        return records[
            [[index[number, run] for run in range(masks)] for number in range(supersamples)],
        ]
    except KeyError as error:
        raise FcmiError("run {1} of supersample {0} is missing".format(*error.args[0])) from error


def _provenance(records: np.ndarray, checksum: str, settings: dict[str, Any]) -> dict[str, Any]:
    environments = [json.loads(text) for text in np.unique(records["environment"])]
    devices = sorted({environment.pop("device") for environment in environments})
    threads = max(environment.pop("threads") for environment in environments)
    merged_by = {"fcmi": __version__, "xarray": version("xarray")}
    return {
        "format_version": FORMAT_VERSION,
        "settings": json.dumps({key: value for key, value in settings.items() if key != "code"}),
        "seed": str(settings["seed"]),
        "data_checksum": checksum,
        "code_fingerprint": settings["code"],
        "versions": json.dumps([environment | merged_by for environment in environments]),
        "device": ", ".join(devices),
        "threads": threads,
    }
