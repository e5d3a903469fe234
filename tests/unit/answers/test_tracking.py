"""Whether bounds and measures follow the gap, against SciPy and the kept stores."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import kendalltau

import fcmi
from fcmi.answers.tracking import tau_interval
from populations import scaled, simulated
from project import ROOT

LEVELS, SHARES = (1, 2, 4), (0.1, 0.5, 0.9)


@pytest.fixture(scope="module")
def grid():
    rng, stores = np.random.default_rng(0), {}
    for level, share in product(LEVELS, SHARES):
        store = simulated(scaled(level, 3, share)(rng, (2, 30, 2)), rng, 10, soft=share == 0.5)
        norm = ("supersample", "run"), np.full((2, 10), min(level, 2))  # It has ties.
        stores[level, share] = store.assign(measure_norm=norm)
    return stores


def doubled(s):
    return 2 * np.sqrt(2 * s.loss_information).mean(1)


def test_it_equals_scipy_on_the_values_of_the_bounds_tables(grid):
    found = fcmi.tracking(grid, ["level", "share"], own=doubled).set_index("quantity")
    only = ["gap", "train_error", "binary_js", "weighted", "measure:norm"]
    for prefix in ("", "corrected:"):
        tables = {
            key: fcmi.bounds(store, only=only, own=doubled, corrected=bool(prefix), shuffles=0)
            .query("scope == 'conditional'")
            .set_index("bound")["value"]
            for key, store in grid.items()
        }
        points = pd.DataFrame(tables).T.rename_axis(["level", "share"])
        for name in ["binary_js", "weighted", "doubled", *["measure:norm"] * (not prefix)]:
            row, values = found.loc[prefix + name], points[name]

            def tau(part, name=name):
                return kendalltau(part[name], part["gap"]).statistic

            along = [points.groupby(other).apply(tau).mean() for other in ("share", "level")]
            expected = [9, tau(points), *along, np.nanmean(along)]
            columns = ["points", "tau", "tau:level", "tau:share", "granulated"]
            assert row[columns].tolist() == pytest.approx(expected, nan_ok=True)
            ratio = (values / points["gap"])[points["gap"] > 0].median()
            expected = [ratio, (values + points["train_error"] >= 1).mean()]
            expected = [np.nan] * 2 if name == "measure:norm" else expected
            assert row[["ratio", "vacuous"]].tolist() == pytest.approx(expected, nan_ok=True)
    assert 0 < found.loc["weighted", "vacuous"] < 1
    assert found.loc[["fcmi", "sharpness"], "points"].tolist() == [0, 6]


def test_epochs_can_count_as_points_but_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    mask, chance = rng.integers(2, size=(1, 10, 30)), rng.random((1, 10, 1, 30, 2))
    is_held_out = (mask[..., None] != [0, 1])[:, :, None]

    def store(level):
        loss = is_held_out & (chance < level * np.arange(1, 4)[:, None, None] / 10)
        dims = "supersample", "run", "epoch", "pair", "side"
        return xr.Dataset({"mask": (dims[:2] + dims[3:4], mask), "loss": (dims, loss)})

    stores = {level: store(level) for level in (1, 1.3, 3)}
    last, every = (
        fcmi.tracking(stores, "level", epochs=epochs).set_index("quantity").loc["binary_js"]
        for epochs in (False, True)
    )
    assert (last["points"], every["points"], every["tau:epoch"]) == (3, 9, pytest.approx(1))
    assert "tau:epoch" not in last and every["low"] <= last["low"] < 0


@pytest.mark.parametrize(("count", "correlation"), [(5, 0), (8, 0.9), (15, 0.5), (30, 0.98)])
def test_the_interval_holds_the_tau_of_normal_data(count, correlation):
    rng, truth = np.random.default_rng(0), 2 / np.pi * np.arcsin(correlation)
    draws = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], (1000, count))
    signs = np.sign(draws[:, None] - draws[:, :, None]).prod(-1)
    low, high = np.transpose([tau_interval(s.sum() / count / (count - 1), count) for s in signs])
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95
    assert low.min() >= -1 and high.max() <= 1 + 1e-12
    assert count < 15 or np.median(low) > truth - 0.5


def test_a_measure_is_a_column_of_a_study_unless_a_run_lacks_it(grid):
    whole = grid[2, 0.1]
    holed = whole.assign(measure_norm=whole["measure_norm"].where(whole["run"] > 0))
    table = fcmi.study({"whole": whole, "holed": holed})
    assert table["measure:norm"].tolist() == pytest.approx([2, np.nan], nan_ok=True)
    assert "no value of measure:norm" in table["note"][1]
    with pytest.raises(fcmi.FcmiError, match=r"no measure:nrom\. This store has measure:norm"):
        fcmi.bounds(whole, only="measure:nrom")


@pytest.mark.slow
def test_the_kept_stores_without_random_labels():
    files = sorted((ROOT / "results/reproduction/stores").glob("*/n*[05].nc"))
    stores = [fcmi.read_store(file) for file in files if file.parent.name != "mnist_noisy"]
    table = fcmi.tracking(stores).set_index("quantity")
    expected = {
        "corrected:binary_js": [1.33, 0.92],
        "binary_kl": [1.83, 0.87],
        "weighted": [1.88, 0.83],
        "f_kl": [2.54, 0.94],
        "fcmi": [2.95, 0.89],
        "corrected:fcmi": [3.51, 0.96],
        "single_loss": [3.11, 0.89],
    }
    found = table.loc[[*expected]]
    assert (found["points"] == 15).all() and "tau:n" in table
    np.testing.assert_allclose(found[["ratio", "tau"]], [*expected.values()], atol=0.005)
