"""What `audit` takes, and what it returns."""

import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.naive_bayes import GaussianNB

import fcmi
from fcmi import cli
from fcmi.base.errors import FcmiError
from fcmi.store import new_store
from populations import nearest_neighbour, new_pool, trained

RNG = np.random.default_rng
X, Y = new_pool(120, RNG(0))
MEMBERS = RNG(0).random((8, 200)).argsort(0) < 4
SCORES = RNG(1).normal(size=(8, 200)) + MEMBERS


def copycat(x_train, y_train, x, seed):
    return np.where((x[:, None] == x_train).all(2).any(1), 0.30, 0.32)


def test_losses_with_a_small_bound_can_give_every_member_away():
    loss = {"name": "absolute", "scale": 1}
    store = fcmi.measure(copycat, X, np.zeros(120), n=50, masks=8, loss=loss, progress=False)
    found = fcmi.audit(store)
    assert found.auc == 1 == found.tpr_1 and found.auc_low < 1 and found.epsilon > 4
    assert "understates the risk" in str(found) and "proves no privacy" in str(found)
    assert np.isnan(found.tpr_01) and "No figure at 0.1% false positives" in str(found)


def test_a_store_with_scores_gives_a_row_for_each_example_and_always_the_same():
    names = np.array(["iris", "rose"])[Y]
    store = fcmi.measure(GaussianNB(), X, names, n=55, masks=12, scores=True, progress=False)
    found, again = fcmi.audit(store), fcmi.audit(store)
    assert str(found) == str(again) and found.evidence.equals(again.evidence)
    assert found.evidence.sizes == store["score"].sizes and "understates" not in str(found)
    table = found.examples.set_index("example")
    assert sorted(table.index) == [*range(120)] and table["risk"].is_monotonic_decreasing
    assert table["label"].tolist() == names[table.index].tolist()
    wrong, member = store["prediction"] != store["label"], store["mask"] == store["side"]
    for example in table["memorisation"].nlargest(2).index:
        p, q = (
            wrong.where(role & (store["example"] == example)).mean() for role in (member, ~member)
        )
        assert table.loc[example, "memorisation"] == pytest.approx(q - p) != 0


@pytest.mark.slow
def test_groups():
    groups = [f"p{row // 3}" for row in range(120)]
    store = fcmi.measure(GaussianNB(), X, Y, n=20, groups=groups, scores=True, progress=False)
    found = fcmi.audit(store)
    assert set(found.examples["group"]) == set(groups) and "replacing one group" in str(found)


def test_epochs():
    mask = (rng := RNG(0)).integers(2, size=(2, 8, 100))
    leak = (mask[:, :, None, :, None] == [0, 1]) * np.array([0, 3])[:, None, None]
    store = new_store(mask=mask, score=leak + rng.normal(size=leak.shape))
    store = store.assign_coords(epoch=[5, 10])
    last, first = fcmi.audit(store), fcmi.audit(store, epoch=5)
    assert first.auc < 0.53 and last.auc > 0.95 and "epoch 10" in str(last)
    assert last.evidence.sizes == store["score"].sizes
    np.testing.assert_array_equal(last.evidence.sel(epoch=5), first.evidence)
    assert ((last.evidence.sel(epoch=10) > 0) == (leak[:, :, 1] > 0)).mean() > 0.88
    with pytest.raises(FcmiError, match="no epoch 7; the store has only 5, 10"):
        fcmi.audit(store, epoch=7)


@pytest.mark.parametrize("attack", ["learned", "lira", "base"])
@pytest.mark.parametrize(("shape", "size"), [((1, 2, 2), 1), ((2, 4, 30), 0), ((1, 6, 30), 3e38)])
def test_tiny_studies_and_extreme_scores(shape, size, attack):
    mask = (rng := RNG(0)).integers(2, size=shape)
    score = (size * rng.integers(-1, 1, size=(*shape, 2))).astype("f4")
    found = fcmi.audit(new_store(mask=mask, score=score), attack=attack)
    assert np.isfinite(found.evidence).all() and "nan" not in str(found) and not found.epsilon
    assert found.auc_low <= found.auc <= found.auc_high


def test_the_three_signals_agree():
    given = {"logit": SCORES, "probability": expit(SCORES), "loss": np.logaddexp(0, -SCORES)}
    found = [
        fcmi.audit(scores=scores, members=MEMBERS, signal=signal, attack="base").evidence
        for signal, scores in given.items()
    ]
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-9)


@pytest.mark.parametrize("loss", [np.not_equal, lambda found, y: abs(found - y) / 2])
@pytest.mark.slow
def test_unpaired_runs_with_losses_get_the_gap_and_bound_of_the_same_runs_in_pairs(loss):
    store = trained(nearest_neighbour, X, Y, 60, 1, 16, RNG(0), loss)
    order = RNG(1).permutation(120)
    members = (store["mask"].values[..., None] == [0, 1]).reshape(16, -1)[:, order]
    losses = store["loss"].values.reshape(16, -1)[:, order]
    found, expected = fcmi.audit(scores=losses, members=members, signal="loss"), fcmi.summary(store)
    assert found.summary.gap == pytest.approx(expected.gap) and "Bound " in str(found)
    assert found.summary.value == pytest.approx(expected.value, rel=0.03)
    assert found.summary.high == pytest.approx(expected.high, rel=0.1)


def with_nan():
    scores = SCORES.copy()
    scores[2, 5] = np.nan
    return scores


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"scores": SCORES.T}, "the axes of one are swapped"),
        ({"scores": SCORES.T, "members": MEMBERS.T}, "200 runs of 8 examples"),
        ({"scores": SCORES[:, 1:]}, r"shape \(8, 199\) and members \(8, 200\)"),
        ({"scores": SCORES[0]}, r"must be numbers \(run, example\)"),
        ({"scores": with_nan()}, "1 NaN.*the first in run 2 at example 5"),
        ({"members": SCORES}, "only true and false"),
        ({"members": MEMBERS[:1].repeat(8, 0)}, "nothing to compare"),
        ({"members": None}, "both `scores` and `members`"),
        ({"signal": "probability"}, r"outside \[0, 1\]"),
        ({"losses": SCORES}, r"losses holds .* outside \[0, 1\]"),
        ({"attack": "best"}, "one of learned, threshold"),
    ],
)
def test_bad_arrays(changes, cause):
    with pytest.raises(FcmiError, match=cause):
        fcmi.audit(**{"scores": SCORES, "members": MEMBERS} | changes)


@pytest.mark.parametrize(("fixed", "treatment"), [(1, "attacked too"), (60, "left out")])
@pytest.mark.parametrize("attack", ["learned", "lira", "base"])
def test_examples_that_were_never_held_out(fixed, treatment, attack):
    members = np.random.default_rng(1).random(MEMBERS.shape) < 0.5
    members = np.where(np.ptp(members * 1, 0), members, MEMBERS) | (np.arange(200) < fixed)
    scores = np.where(SCORES > 3, np.inf, SCORES - MEMBERS)
    found = fcmi.audit(scores=scores, members=members, attack=attack)
    assert f"{fixed} examples were never held out" in str(found) and treatment in str(found)
    assert np.isnan(found.evidence).any(0).sum() == fixed * (treatment == "left out")
    assert found.examples["memorisation"].isna().sum() == fixed and found.auc < 0.56
    assert "infinite scores were taken as" in str(found)


def test_named_axes_may_come_in_any_order():
    scores, members = (xr.DataArray(a.T, dims=("example", "run")) for a in (SCORES, MEMBERS))
    assert (
        fcmi.audit(scores=scores, members=members).auc
        == fcmi.audit(scores=SCORES, members=MEMBERS).auc
    )


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for run, (scores, members) in enumerate(zip(SCORES, MEMBERS, strict=True)):
        (folder := tmp_path / f"lira/experiment-{run}_8/scores").mkdir(parents=True)
        np.save(folder.parent / "keep.npy", members)
        np.save(folder / "0000000100.npy", scores[:, None] + [-1, 1])
        np.save(folder / "0000000020.npy", np.zeros((200, 2)))
    (tmp_path / "meter/signals").mkdir(parents=True)
    np.save("meter/memberships.npy", MEMBERS)
    np.save("meter/signals/rmia_signals.npy", expit(SCORES).T)

    def run(typed):
        monkeypatch.setattr(sys, "argv", ["fcmi", "audit", *typed.split()])
        cli.main()
        return capsys.readouterr().out

    return run


def test_the_command_reads_both_tools_folders(command, tmp_path):
    expected = f"{fcmi.audit(scores=SCORES, members=MEMBERS, attack='lira')}\n"
    assert command("lira --attack lira") == expected
    assert command("meter --attack lira --examples a.csv --figure a.png") == expected
    assert len(pd.read_csv("a.csv")) == 200 and (tmp_path / "a.png").stat().st_size > 10_000
    assert "AUC      0.5000" in command("lira --epoch 20 --attack threshold")


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("lira/experiment-3_8/keep.npy", None, "cannot read .*keep.npy"),
        ("lira/experiment-3_8/keep.npy", np.array([{}]), "Object arrays cannot be loaded"),
        ("lira/experiment-3_8/keep.npy", np.ones(7, bool), "200 scores and 7 entries"),
        ("meter/signals/rmia_signals.npy", SCORES, r"must be \(example, run\)"),
        ("meter/memberships.npy", None, "must hold either"),
    ],
)
def test_a_faulty_folder(command, tmp_path, capsys, file, content, cause):
    (tmp_path / file).unlink() if content is None else np.save(file, content)
    with pytest.raises(SystemExit) as stopped:
        command(file.partition("/")[0])
    assert pd.Series([str(stopped.value) + capsys.readouterr().err]).str.contains(cause).item()


def test_several_audits_share_an_axis_with_one_line_of_chance():
    audits = {
        name: fcmi.audit(scores=SCORES, members=MEMBERS, attack=name) for name in ("lira", "base")
    }
    ax = fcmi.plot_roc({"_a $x$": audits["lira"]}, Figure().subplots())
    fcmi.plot_roc(audits["base"], ax)
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts[1:] == [f"base (AUC {audits['base'].auc:.2f})", "Chance"] and "_a $x$" in texts[0]
    curves = [line for line in ax.lines if "AUC" in line.get_label()]
    assert curves[0].get_color() != curves[1].get_color() and ax.get_yscale() == "log"
    fpr, tpr = np.round(curves[1].get_data(), 9)
    assert tpr[fpr < 0.01].max() <= round(audits["base"].tpr_1, 9) <= tpr[fpr > 0.01].min()
