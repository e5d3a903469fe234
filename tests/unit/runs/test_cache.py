"""`measure(cache=...)` trains each run once, and never finds the runs of anything else."""

import importlib
import os
import sys
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy.stats import loguniform
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fcmi.base.errors import FcmiError
from fcmi.runs.files import RunFile
from fcmi.runs.identity import identity
from loops import measure, trained_runs
from project import ROOT, run, toy_data

X, Y = toy_data()
TREE = DecisionTreeClassifier()


def test_an_interrupted_call_goes_on_and_more_masks_train_only_the_new_ones(tmp_path):
    with trained_runs(interrupt_after=4) as first, pytest.raises(KeyboardInterrupt):
        measure(TREE, X, Y, supersamples=2, cache=tmp_path)
    with trained_runs() as later:
        stores = {
            k: measure(TREE, X, Y, supersamples=2, masks=k, cache=tmp_path) for k in (3, 5, 2)
        }
    assert len(first) == 4 and len({*first, *later}) == len(first + later) == 10
    for masks, store in stores.items():
        xr.testing.assert_equal(store, measure(TREE, X, Y, supersamples=2, masks=masks))


def test_changed_data_or_settings_never_find_old_runs(tmp_path):
    changed = X.copy()
    changed[0, 0] += 1e-9
    for x, y, options in [
        (X, Y, {}),
        (changed, Y, {}),
        (X, 1 - Y, {}),
        (X, Y, {"groups": np.arange(60) // 2}),
        (X, Y, {"sample_weight": np.arange(60)}),
        (X, Y, {"sample_weight": np.ones(60)}),
        (X, Y, {"seeding": "fixed"}),
        (X, Y, {"seed": 1}),
    ]:
        with trained_runs() as trained:
            measure(TREE, x, y, cache=tmp_path, **options)
        assert len(trained) == 3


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
        "layers = [VALUE]\ndef learner(self): self.layers.append(layers)",
        "depth = VALUE\ndef learner(self): self.depth += depth",
        "settings = {'depth': VALUE, 'calls': 0}\ndef learner(): settings['calls'] += 1",
        "import io\nsaved = io.BytesIO(b'VALUE')\ndef learner(): return saved.getvalue()",
        "import io\nsaved = io.StringIO('VALUE')\ndef learner(): return saved.getvalue()",
        "import contextvars\nk = contextvars.ContextVar('k')\nk.set(VALUE)\nlearner = lambda: k",
        "import weakref\nclass A: k = VALUE\nheld = weakref.ref(A)\nlearner = lambda: held",
        "class A:\n    k: int = VALUE\n    def f(self) -> int: ...\nlearner = A",
        "import numpy as np\nrng = np.random.RandomState(VALUE)\nlearner = lambda: rng",
    ],
)
def test_any_change_to_what_a_learner_does_is_seen(code):
    first, again, other = (identity(defined(code.replace("VALUE", v))) for v in "112")
    assert first == again != other


def test_a_call_that_changes_its_learner_says_so(tmp_path, recwarn):
    calls = []

    def counting(x_train, y_train, x, seed):
        calls.append(seed)
        return np.zeros(len(x))

    measure(TREE, X, Y, cache=tmp_path)
    measure(counting, X, Y)
    assert not recwarn
    with pytest.warns(UserWarning, match="changed its own learner.*not be found again"):
        measure(counting, X, Y, cache=tmp_path)


@pytest.mark.parametrize(
    "make",
    [
        lambda: RandomizedSearchCV(SVC(), {"C": loguniform(1, 10)}),
        lambda: defined("from random import shuffle\nlearner = lambda: shuffle"),
        lambda: defined("from numpy.random import rand\nlearner = lambda: rand"),
    ],
)
def test_the_state_of_a_global_generator_is_no_part_of_a_key(make):
    before = identity(make())
    defined("import random, numpy\nlearner = random.random(), numpy.random.rand()")
    assert identity(make()) == before


@pytest.fixture
def helper(tmp_path, monkeypatch):
    """Writes the module `helper`, which predicts one class."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = "CLASS = {}\ndef learner(a, b, x, seed):\n    return 0 * x[:, 0] + CLASS\n"
    yield lambda value: (tmp_path / "helper.py").write_text(text.format(value))
    sys.modules.pop("helper", None)


def importing(*given):
    import helper

    return helper.learner(*given)


def predicted(learner=importing, **options):
    """The one class, and how many runs this process trained."""
    with trained_runs() as trained:
        store = measure(learner, X, Y, cache="kept", **options)
    return np.unique(store["prediction"]).item(), len(trained)


def test_a_helper_that_the_learner_imports_as_it_runs_is_run_as_it_is_keyed(helper):
    helper(0)
    assert (predicted(), predicted()) == ((0, 3), (0, 0))
    loaded = importlib.import_module("helper")
    assert predicted() == (0, 0)
    helper(1)
    assert predicted() == (0, 3)  # As in a loop by hand, the old text still runs.
    del sys.modules["helper"]
    assert predicted() == (1, 3)
    loaded = importlib.import_module("helper")
    loaded.CLASS = 0
    assert predicted()[0] == 0


def test_a_loaded_helper_whose_state_cannot_be_read_is_refused_once_it_is_edited(helper, tmp_path):
    helper(0)
    os.utime(tmp_path / "helper.py", (0, 0))
    importlib.import_module("helper").rows = (row for row in X)
    assert (predicted(), predicted()) == ((0, 3), (0, 0))
    helper(1)
    with pytest.raises(FcmiError, match="cache: the learner uses a generator"):
        predicted()


def test_a_library_that_pip_put_in_a_folder_of_its_own_is_known_by_name(helper, tmp_path):
    text = "rows = (row for row in 'ab')\nclass Base:\n    def f(self): return rows\n"
    (tmp_path / "helper.py").write_text(text)
    (tmp_path / "helper-1.dist-info").mkdir()
    (tmp_path / "helper-1.dist-info/RECORD").write_text("helper.py,,\n")
    code = "from helper import Base\nclass A(Base): k = {}\nlearner = A"
    assert len({identity(defined(code.format(k))) for k in (1, 1, 2)}) == 2


@pytest.mark.slow
def test_other_processes_run_the_code_that_is_keyed(helper):
    helper(0)
    loaded = importlib.import_module("helper")
    helper(1)
    assert predicted(loaded.learner, jobs=2) == predicted(jobs=2) == (0, 0)
    del sys.modules["helper"]
    assert predicted(jobs=2) == predicted() == (1, 0)


@pytest.mark.slow
def test_a_global_generator_follows_the_runs_seed_in_other_processes():
    learner = defined("from numpy.random import rand\nlearner = lambda a, b, x, s: rand(24) < 0.5")
    xr.testing.assert_equal(measure(learner, X, Y, jobs=2), measure(learner, X, Y))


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


@pytest.mark.slow
def test_another_process_finds_the_runs_until_a_helper_is_edited(tmp_path):
    (tmp_path / "study.py").write_text(f"""
import sys; sys.path.append({str(ROOT / "scripts")!r}); sys.dont_write_bytecode = True
import fcmi

class Mine:
    def __call__(self, x_train, y_train, x, seed):
        print("trained", flush=True)
        import helper
        return x[:, 0] > helper.CUT

sizes = dict(n=2, supersamples=1, masks=2)
fcmi.measure(Mine(), range(8), [0, 1] * 4, cache="kept", **sizes)
""")
    counts = []
    for cut in (1, 1, 2):
        (tmp_path / "helper.py").write_text(f"CUT = {cut}")
        counts.append(run([sys.executable, "study.py"], tmp_path).count("trained"))
    assert counts == [3, 1, 3]  # Two runs and the test for carried state; then only a replay.


def test_a_cache_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    with trained_runs() as trained, pytest.raises(FcmiError, match=r"cannot write .*file"):
        measure(TREE, X, Y, cache=tmp_path / "file/folder")
    assert not trained


def test_a_complete_cache_is_only_read(tmp_path):
    def state():
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in tmp_path.rglob("*")}

    store = measure(TREE, X, np.array(["a", "b"])[Y], scores=True, cache=tmp_path)
    before = state()
    for scores in (True, False):
        found = measure(TREE, X, np.array(["a", "b"])[Y], scores=scores, cache=tmp_path)
        xr.testing.assert_equal(found["prediction"], store["prediction"])
    assert state() == before


def test_a_run_file_with_any_byte_damaged_is_refused_or_read_as_it_was(tmp_path):
    store = measure(TREE, X, Y, masks=2, cache=tmp_path)
    file = next(tmp_path.glob("*/n12/*.npz"))
    whole, runs, refused = file.read_bytes(), RunFile.read(file).records, []
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= 1
        file.write_bytes(damaged)
        try:
            assert RunFile.read(file).records.tobytes() == runs.tobytes()
        except FcmiError:
            refused.append(damaged)
    file.write_bytes(refused[-1])
    xr.testing.assert_equal(measure(TREE, X, Y, masks=2, cache=tmp_path), store)
