"""`measure(cache=...)` trains each run once, and never finds the runs of anything else."""

import importlib
import sys
from functools import partial

import numpy as np
import pytest
import xarray as xr
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from fcmi.errors import FcmiError
from fcmi.runs.identity import identity
from loops import measure
from project import ROOT, run, toy_data

X, Y = toy_data()


def counting(calls, stop_after=None):
    def learner(x_train, y_train, x, seed):
        if len(calls) == stop_after:
            raise KeyboardInterrupt
        calls.append(seed)
        return DecisionTreeClassifier(random_state=seed).fit(x_train, y_train).predict(x)

    return learner


def test_an_interrupted_call_goes_on_and_more_masks_train_only_the_new_ones(tmp_path):
    calls = []
    learner = counting(calls, stop_after=4)
    with pytest.raises(KeyboardInterrupt):
        measure(learner, X, Y, supersamples=2, cache=tmp_path)
    calls.append("so that it goes past 4")
    for masks in (3, 5, 2):
        store = measure(learner, X, Y, supersamples=2, masks=masks, cache=tmp_path)
        xr.testing.assert_equal(store, measure(counting([]), X, Y, supersamples=2, masks=masks))
    assert len(calls) == len(set(calls)) == 1 + 10


def test_changed_data_or_settings_never_find_old_runs(tmp_path):
    changed = X.copy()
    changed[0, 0] += 1e-9
    calls = []
    for x, y, options in [
        (X, Y, {}),
        (changed, Y, {}),
        (X, 1 - Y, {}),
        (X, Y, {"groups": np.arange(60) // 2}),
        (X, Y, {"seeding": "fixed"}),
        (X, Y, {"seed": 1}),
    ]:
        calls.clear()
        measure(counting(calls), x, y, cache=tmp_path, **options)
        assert len(calls) == 3


def defined(code, name="learner"):
    namespace = {"__name__": "__main__"}
    exec(compile(code, "<cell>", "exec"), namespace)
    return namespace[name]


@pytest.mark.parametrize(
    "code",
    [
        "def learner(x): return x + VALUE",
        "def learner(x, k=VALUE): return x + k",
        "k = VALUE\ndef learner(x): return [x + k for _ in 'a']",
        "def helper(): return VALUE\ndef learner(x): return helper()",
        "import functools\n@functools.cache\ndef f(): return VALUE\nlearner = lambda: f()",
        "def make(k): return lambda x: x + k\nlearner = make(VALUE)",
        "import numpy as np\nw = np.zeros(5000)\nw[2500] = VALUE\ndef learner(x): return w",
        "import torch\nlayer = torch.nn.PReLU(init=VALUE)\nlearner = lambda: layer",
        "class A:\n    def f(self): return VALUE\nclass B(A): pass\nlearner = B()",
        "class A:\n    @property\n    def k(self): return VALUE\nlearner = A",
        "import dataclasses as d\n@d.dataclass\nclass A:\n    k: int\nlearner = A(VALUE).__repr__",
        "class A:\n    k = VALUE\n    def f(self): self.k += 1\nlearner = A",
        "settings = {'a': {1, VALUE + 5}}\ndef learner(): settings['seed'] = 1",
    ],
)
def test_any_change_to_what_a_learner_does_is_seen(code):
    first, again, other = (identity(defined(code.replace("VALUE", v))) for v in "112")
    assert first == again != other


@pytest.mark.parametrize(
    "code",
    [
        "calls = []\ndef learner(): calls.append(1)",
        "calls = 0\ndef learner():\n    global calls\n    calls += 1",
        "calls = {'n': 0}\ndef learner(): calls['n'] += 1",
        "class A:\n    calls = 0\n    def __call__(self): A.calls += 1\nlearner = A()",
        "class A:\n    calls = []\n    def __call__(self): self.calls.append(1)\nlearner = A()",
    ],
)
def test_a_record_of_its_calls_is_no_change_to_a_learner(code):
    learner = defined(code)
    before = identity(learner)
    learner()
    assert identity(learner) == before


def test_a_named_module_that_was_loaded_before_an_edit_keeps_its_runs_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    code = "def f(a, b, x, seed):\n    return 0 * x[:, 0] + {}\n"
    (tmp_path / "loaded_early.py").write_text(code.format(0))
    importlib.import_module("loaded_early")
    (tmp_path / "loaded_early.py").write_text(code.format(1))
    learner = {"function": "loaded_early.f"}
    assert not measure(learner, X, Y, cache="kept")["prediction"].any()
    del sys.modules["loaded_early"]
    assert measure(learner, X, Y, cache="kept")["prediction"].all()


def test_an_estimator_is_known_by_all_that_it_holds():
    def pipeline(power, depth):
        step = FunctionTransformer(partial(lambda x, power: x**power, power=power))
        return make_pipeline(step, DecisionTreeClassifier(max_depth=depth))

    assert len({identity(pipeline(*given)) for given in [(1, 2), (1, 2), (2, 2), (1, 3)]}) == 3


def test_another_process_finds_the_runs_until_a_helper_is_edited(tmp_path):
    (tmp_path / "study.py").write_text(f"""
import sys; sys.path.append({str(ROOT / "scripts")!r}); sys.dont_write_bytecode = True
import fcmi
from sklearn.base import BaseEstimator

class Mine(BaseEstimator):
    def fit(self, x, y):
        print("trained", flush=True)
        return self
    def predict(self, x):
        import helper
        return x[:, 0] > helper.CUT

sizes = dict(n=2, supersamples=1, masks=2, jobs=int(sys.argv[1]))
fcmi.measure(Mine(), range(8), [0, 1] * 4, cache="kept", **sizes)
""")
    counts = []
    for cut, jobs in [(1, "2"), (1, "1"), (2, "1")]:
        (tmp_path / "helper.py").write_text(f"CUT = {cut}")
        counts.append(run([sys.executable, "study.py", jobs], tmp_path).count("trained"))
    assert counts == [2, 0, 2]


def test_a_cache_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    calls = []
    with pytest.raises(FcmiError, match="cache: cannot write"):
        measure(counting(calls), X, Y, cache=tmp_path / "file")
    assert not calls
