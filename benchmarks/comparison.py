"""How often fcmi.compare finds a difference between two seeds: python benchmarks/comparison.py

The learner is a randomised tree on scikit-learn's breast cancer data, with 5 x 30 runs at n = 100.
"""

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.datasets import load_breast_cancer
from sklearn.tree import ExtraTreeClassifier

import fcmi

TRIALS = 60
X, Y = load_breast_cancer(return_X_y=True)


def trained(draw: int, offset: int) -> xr.Dataset:
    def tree(x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, seed: int) -> np.ndarray:
        model = ExtraTreeClassifier(max_depth=5, random_state=seed + offset)
        return model.fit(x_train, y_train).predict(x)

    return fcmi.measure(tree, X, Y, n=100, seed=draw, progress=False)


if __name__ == "__main__":
    tables = []
    for trial in range(TRIALS):
        first = trained(trial, 0)
        for second in (trained(trial, 1), trained(TRIALS + trial, 0)):
            tables.append(fcmi.compare(first, second, only=["gap", "loss_difference", "fast_rate"]))
    table = pd.concat(tables).query("scope == 'conditional'")
    excludes_zero = (table["low"] > 0) | (table["high"] < 0)
    print(f"Of {TRIALS} trials, the interval excluded 0 in:")
    print(excludes_zero.groupby([table["paired"], table["bound"]]).sum().to_string())
