"""What a reader must know of a whole store. Every table of it carries these sentences."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from fcmi.estimation.intervals import NORMAL_QUANTILE
from fcmi.estimation.stores import Runs, class_names, loss_settings, settings_of

MUCH_CLIPPED, MANY_COPIES = 0.05, 0.1
LIBRARIES = ("numpy", "sklearn", "torch", "torchvision", "xgboost", "lightgbm", "catboost")
FEWEST_NAMED = 5
"""No note or report names a class or subgroup of fewer examples, as that could name a person."""
FAR_ABOVE = 2, 0.05
"""A class's gap is far above the rest if it is this many times theirs, and higher by this much."""


def store_notes(store: xr.Dataset) -> list[str]:
    """The caveats of a checked store that has losses and no epoch dimension."""
    notes = data_notes(store)
    if "label" in store and len(np.unique(store["label"])) > 1:
        notes += [*_no_better_than_baseline(store), *_outlying_class(store)]
    return notes


def joined_notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))


def clipped_share(store: xr.Dataset) -> float:
    """The share of held-out losses that the scale cut off: as recorded, or those that equal 1."""
    if "loss" not in store:
        return 0.0
    if "clipped" in store["loss"].attrs:
        return float(store["loss"].attrs["clipped"])
    if "scale" not in loss_settings(store):
        return 0.0
    is_held_out = store["mask"] != xr.DataArray([0, 1], dims="side")
    return float(((store["loss"] == 1) & is_held_out).mean() * 2)


def baseline_error(store: xr.Dataset) -> float | None:
    """The error of giving every example the same answer, if the store can tell."""
    if "loss" in store:
        return store["loss"].attrs.get("baseline")
    return float(1 - np.bincount(store["label"].to_numpy().ravel()).max() / store["label"].size)


def data_notes(store: xr.Dataset) -> list[str]:
    """The caveats that hold for every number of a store: a clipped loss, copies, two versions."""
    others = [*copies_notes(store), *_versions_notes(store)]
    if (share := clipped_share(store)) < MUCH_CLIPPED:
        return others
    limit = "range" if "range" in loss_settings(store) else "scale"
    clipped = f"The {limit} cut off {share:.0%} of the held-out losses"
    return [f"{clipped}, so the errors and bounds are about the clipped loss.", *others]


def terms_of_guarantee(store: xr.Dataset) -> list[str]:
    """What the guarantee is for, where that is narrower than a reader would take it to be."""
    share, learner = clipped_share(store), settings_of(store).get("learner")
    sentences = {
        "Each group counts once, however many rows it has, so new rows can have a higher error": (
            "group" in store
        ),
        f"It is for the clipped loss, and {100 * share:.3g}% of the held-out losses were clipped": (
            share or loss_settings(store).keys() & {"scale", "range"}
        ),
        "It holds only if the function's prediction for a row uses no other row of x": (
            isinstance(learner, dict) and "function" in learner
        ),
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _versions_notes(store: xr.Dataset) -> list[str]:
    """Runs of two versions of a library may not be runs of one learner."""
    with suppress(AttributeError, TypeError, ValueError):  # Another tool's attribute of this name.
        recorded = json.loads(store.attrs.get("versions", "[]"))
        found = {name: {str(each[name]) for each in recorded if name in each} for name in LIBRARIES}
        if mixed := [f"{k} {' and '.join(sorted(v))}" for k, v in found.items() if len(v) > 1]:
            return [f"The runs were trained with more than one version: {', '.join(mixed)}."]
    return []


def copies_notes(store: xr.Dataset) -> list[str]:
    return copies_note(float(store.attrs.get("copies", 0)))


def copies_note(share: float) -> list[str]:
    if share < MANY_COPIES:
        return []
    return [
        f"{share:.0%} of the held-out rows had an exact copy in training. If those are one record "
        "repeated, the gap and the leak are understated: give `groups`."
    ]


def losses_by_example(store: xr.Dataset, losses: np.ndarray) -> pd.DataFrame:
    """Each distinct example's label, and its mean loss when trained on and when held out."""
    trained, label = store["mask"].to_numpy()[..., None] == np.arange(2), store["label"].to_numpy()
    example = store["example"].to_numpy() if "example" in store else np.arange(label.size)
    _, first, row = np.unique(example.ravel(), return_index=True, return_inverse=True)
    table = pd.DataFrame({"label": label.ravel()[first]})
    for name, role in (("trained", trained), ("held_out", ~trained)):
        sums, times = (pd.Series(np.bincount(row, a.sum(1).ravel())) for a in (losses * role, role))
        table[name] = sums / times
    return table


def _no_better_than_baseline(store: xr.Dataset) -> list[str]:
    """A note unless the error is below the commonest class's, in a paired test over examples."""
    if "prediction" not in store:
        return []
    wrong = store["prediction"].to_numpy() != store["label"].to_numpy()[:, None]
    table = losses_by_example(store, wrong).dropna(subset="held_out")
    commonest = table["label"].mode()[0]
    baseline = table["label"] != commonest
    gain = baseline - table["held_out"]
    if gain.mean() > NORMAL_QUANTILE * gain.sem():
        return []
    return [
        "The held-out error is no better than always predicting the commonest class, which errs "
        f"on {baseline.mean():.4f}, as far as these examples can tell."
    ]


def _outlying_class(store: xr.Dataset) -> list[str]:
    """A note on the class with the largest gap among those clearly far above the rest.

    Clearly means by a t test over the class's examples, with a Bonferroni correction.
    """
    table = losses_by_example(store, Runs.of(store).loss).dropna()
    gaps = table["held_out"] - table["trained"]
    classes = gaps.groupby(table["label"]).agg(["mean", "sem", "count", "sum"])
    classes["rest"] = (gaps.sum() - classes["sum"]) / (len(gaps) - classes["count"])
    excess = classes["mean"] - classes["rest"]
    error = np.sqrt(
        np.maximum(classes["sem"] ** 2, gaps.var() / classes["count"]) + gaps.sem() ** 2
    )
    is_clear = excess > stdtrit(classes["count"] - 1, 1 - 0.025 / max(len(classes), 1)) * error
    is_far = classes["mean"] >= np.maximum(
        FAR_ABOVE[0] * classes["rest"], classes["rest"].clip(0) + FAR_ABOVE[1]
    )
    return [
        f"Class {class_names(store)[label]} has a gap of {row['mean']:.4f}, far above the "
        f"{row['rest']:.4f} of the rest: see the subgroups."
        for label, row in classes[is_clear & is_far & (classes["count"] >= FEWEST_NAMED)]
        .nlargest(1, "mean")
        .iterrows()
    ]
