"""The balanced error of a store: the mean over classes of each one's held-out error.

With a rare class, a learner that never finds it has a small error, but a balanced error of a half.
"""

import numpy as np
import xarray as xr

from fcmi.estimation.caveats import baseline_error, losses_by_example
from fcmi.estimation.proportions import mean_of_proportions

IMBALANCE = 2
"""Classes are imbalanced if the largest is more than so many times the smallest."""


def baselines_and_balanced_error(store: xr.Dataset) -> dict[str, float]:
    """Those fields of `Summary`, for a checked store that has losses and no epoch dimension.

    The interval allows for which examples were drawn, and not for their effect on the models.
    """
    baseline = baseline_error(store)
    found = {"baseline": np.nan if baseline is None else float(baseline)}
    if "label" not in store or "prediction" not in store:
        return found
    wrong = store["prediction"].to_numpy() != store["label"].to_numpy()[:, None]
    classes = losses_by_example(store, wrong).groupby("label")["held_out"].agg(["sum", "count"])
    errors, sizes = classes[classes["count"] > 0].to_numpy().T
    names = ("balanced_error", "balanced_error_low", "balanced_error_high")
    found |= dict(zip(names, mean_of_proportions(errors, sizes), strict=True))
    return found | {"balanced_baseline": 1 - 1 / len(sizes), "imbalance": sizes.max() / sizes.min()}
