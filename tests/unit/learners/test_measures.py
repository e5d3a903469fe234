"""Measures of trained models, `fcmi.Outputs`, and functions that stop early."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import fcmi
from fcmi.learners.checkpoints import Checkpoint, Interrupted
from fcmi.learners.estimator import Estimator

X, Y = load_wine(return_X_y=True)
X = (X - X.mean(0)) / X.std(0)


def measure(learner, x=X, y=Y, **options):
    sizes = {"n": 20, "supersamples": 2, "masks": 3, "progress": False}
    return fcmi.measure(learner, x, y, **sizes | options)


def leaves(tree):
    return tree.get_n_leaves()


def depth(tree):
    return tree.get_depth()


def test_an_estimators_measure_is_that_of_the_model_that_predicted(tmp_path):
    tree = DecisionTreeClassifier()
    store = measure(tree, measures={"leaves": leaves})
    assert store.drop_vars("measure_leaves").equals(measure(tree))
    rows = store["example"][1].to_numpy()[range(20), store["mask"][1, 2]]
    own = DecisionTreeClassifier(random_state=0).fit(X[rows], Y[rows])
    assert store["measure_leaves"][1, 2] == own.get_n_leaves()
    fcmi.write_store(store, tmp_path / "a.nc")
    assert fcmi.read_store(tmp_path / "a.nc").equals(store)


class Noisy(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.own = torch.Generator().manual_seed(1)
        self.layers = nn.Sequential(
            nn.LazyLinear(8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, num_classes)
        )

    def forward(self, x):
        return self.layers(x + torch.randn(x.shape, generator=self.own))


def destructive(module):
    """It draws random numbers, and alters the mode, the statistics, gradients and weights."""
    output = module.train()(torch.randn(5, 13)).sum()
    output.backward()
    for parameter in module.parameters():
        parameter.data.mul_(0)
    module.double().requires_grad_(False)
    return output


MODULE = {"module": Noisy, "epochs": 6, "predict_every": 2, "batch_size": 8, "lr": 0.05}


def test_a_measure_changes_neither_the_run_nor_another_measure():
    plain = measure(MODULE | {"measures": {"norm": fcmi.weight_norm}}, scores=True)
    both = measure(MODULE, measures={"a": destructive, "norm": "fcmi.weight_norm"}, scores=True)
    assert both.drop_vars("measure_a").equals(plain)
    assert plain.drop_vars("measure_norm").equals(measure(MODULE, scores=True))
    assert plain["measure_norm"].dims == ("supersample", "run", "epoch")
    assert len(np.unique(plain["measure_norm"])) == 18


def test_the_papers_network_is_measured_and_unchanged():
    x, y = np.random.default_rng(0).integers(256, size=(40, 1, 28, 28), dtype=np.uint8), Y[40:80]
    cnn, sizes = {"network": "cnn", "epochs": 2, "predict_every": 1}, {"masks": 2, "scores": True}

    def norm(network):
        return nn.utils.parameters_to_vector(p.contiguous() for p in network.parameters()).norm()

    store = measure(cnn, x, y, measures={"ours": fcmi.weight_norm, "torch": norm}, **sizes)
    np.testing.assert_allclose(store["measure_ours"], store["measure_torch"], rtol=1e-4)
    assert store["score"].equals(measure(cnn, x, y, **sizes)["score"])


def test_a_resumed_run_keeps_its_earlier_measures(tmp_path, monkeypatch):
    learner = MODULE | {"measures": {"norm": fcmi.weight_norm}}
    whole, steps, after_step = measure(learner), iter(range(10**6)), Checkpoint.after_step

    def stop_once(self, *arguments):
        is_last = next(steps) == 10
        self.must_stop = lambda: is_last
        after_step(self, *arguments)

    monkeypatch.setattr(Checkpoint, "after_step", stop_once)
    with pytest.raises(Interrupted):
        measure(learner, cache=tmp_path)
    assert measure(learner, cache=tmp_path).equals(whole)


def test_only_a_new_or_changed_measure_trains_again(tmp_path, monkeypatch):
    fits, call = [], Estimator.__call__
    monkeypatch.setattr(Estimator, "__call__", lambda *given: fits.append(1) or call(*given))

    def trained(**measures):
        fits.clear()
        store = measure(DecisionTreeClassifier(), measures=measures, cache=tmp_path, verify=False)
        assert {name[8:] for name in store if name.startswith("measure_")} == measures.keys()
        return len(fits)

    assert trained(a=leaves, b=depth) == 6
    assert trained(b=depth, a=leaves) == trained(b=depth) == trained() == 0
    assert trained(a=depth) == 6


def stops_early(x_train, y_train, x, seed):
    last = 11 + seed % 30
    for epoch in [*range(10, last, 10), last]:
        measures = {"seen": epoch} | ({"odd": 1} if seed % 2 else {})
        yield fcmi.Outputs(np.full(len(x), epoch % 3), epoch, measures)


@pytest.mark.parametrize("loss", ["zero_one", lambda predicted, y: predicted / 2])
def test_the_last_outputs_of_a_run_stand_for_later_epochs(tmp_path, loss):
    store = measure(stops_early, masks=8, loss=loss, cache=tmp_path)
    last = 11 + store["seed"] % 30
    assert store["epoch"].values.tolist() == [*range(10, int(last.max()), 10), last.max()]
    seen = np.minimum(last, store["epoch"])
    assert (store["measure_seen"] == seen).all() and (store["prediction"] == seen % 3).all()
    assert (store["measure_odd"].notnull() == store["seed"] % 2).all()
    assert measure(stops_early, masks=8, loss=loss, cache=tmp_path).equals(store)
    fewer = {"supersamples": 1, "masks": 2, "loss": loss}
    assert measure(stops_early, cache=tmp_path, **fewer).equals(measure(stops_early, **fewer))


ZEROS = np.zeros(40, int)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda seed: fcmi.Outputs(ZEROS, measures={"a b": 1}), "name has up to 64"),
        (lambda seed: fcmi.Outputs(ZEROS, measures={"a": [1, 2]}), "`a`, which gave .1, 2."),
        (lambda seed: fcmi.Outputs(ZEROS, measures={"a": np.inf}), "one finite number"),
        (lambda seed: fcmi.Outputs(ZEROS, 1.5), "1.5, which is not an integer"),
        (lambda seed: [fcmi.Outputs(ZEROS, 2), fcmi.Outputs(ZEROS, 2)], "do not rise"),
        (lambda seed: iter([fcmi.Outputs(ZEROS, 2), ZEROS]), "for all or for none"),
        (lambda seed: {1: fcmi.Outputs(ZEROS, 2)}, "keys differ"),
        (lambda seed: {seed % 97: ZEROS, 100: ZEROS}, "must predict at the same epochs"),
    ],
)
def test_bad_outputs_are_refused(returned, message):
    with pytest.raises(fcmi.FcmiError, match=message):
        measure(lambda a, b, x, seed: returned(seed))


def test_bad_measures_are_refused():
    for learner, measures, message in [
        (stops_early, {"a": depth}, "fcmi.Outputs"),
        (DecisionTreeClassifier(), {"a/b": depth}, "name has up to 64"),
        (DecisionTreeClassifier(), [depth], "learner.measures"),
        (DecisionTreeClassifier(), {"a": fcmi.weight_norm}, "`a`, which needs a torch module"),
        (DecisionTreeClassifier(), {"a": lambda tree: tree.coef_}, "`a`, which raised Attribute"),
    ]:
        with pytest.raises(fcmi.FcmiError, match=message):
            measure(learner, measures=measures)
