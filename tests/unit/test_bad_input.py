"""Whatever a public function, flag or key is given, it works or says in one line what is wrong."""

import inspect
import sys
from dataclasses import fields
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from sklearn.naive_bayes import GaussianNB

import fcmi
from fcmi import cli, exact
from fcmi.base.errors import FcmiError
from fcmi.data.settings import OwnData
from fcmi.learners.torch import ModuleSettings
from fcmi.losses import LossSettings
from fcmi.workflow.plan import config
from fcmi.workflow.plan.cache import PlanCache
from project import TOY, toy_data
from samples import own_pool, random_store

PLAIN = {
    **{"none": None, "true": True, "-1": -1, "0": 0, "1.5": 1.5, "nan": float("nan")},
    **{"word": "abc", "blank": "", "tilde": "~$a", "under_a_file": "file/x", "dot": "."},
    **{"null": "a\0b", "long": "x" * 300},
    **{"[]": [], "{}": {}, "mixed": [1, "a"], "mapping": {"a": 1}, "ragged": [[1], [1, 2]]},
}
OBJECTS = {
    **{"object": object(), "matrix": np.zeros((2, 2)), "bytes": b"x", "set": {1, 2}},
    **{"no_items": np.array([]), "no_rows": pd.DataFrame(), "no_variables": xr.Dataset()},
}
FLAG, EMPTY = "none 0 true", "none [] {} no_items no_rows no_variables"
TEXT = "word blank tilde under_a_file dot null long -1 0 1.5 nan"
X, Y = toy_data()
STORE = random_store(0, (2, 4, 3))


def above_the_mean(x_train, y_train, x, seed):
    return x[:, 0] > x_train.mean()


PAIRS = {"x": X[:4].reshape(2, 2, 3), "y": Y[:4].reshape(2, 2)}


@cache
def results_to_pass_on():
    every_mask = exact.enumerate_masks(above_the_mean, **PAIRS, weights=lambda x, y, seed: x.sum())
    datasets = exact.enumerate_datasets(above_the_mean, X[:2], Y[:2], n=1)
    return every_mask, datasets, fcmi.bounds(STORE, shuffles=1)


@cache
def summary_to_show():
    return fcmi.summary(STORE)


def valid_arguments(name):
    """For each parameter that has no default."""
    every_mask, datasets, table = results_to_pass_on()
    shared = {
        "learner": above_the_mean,
        **(PAIRS if name == "enumerate_masks" else {"x": X[:4], "y": Y[:4]}),
        **{"n": 2, "m": 1, "d": 1, "supersamples": 1, "masks": 2, "trials": 1, "shuffles": 1},
        **{"dataset": STORE, "store": every_mask, "members": [every_mask], "only": "gap"},
        **{"table": table, "ax": Figure().subplots(), "path": "a.nc"},
        "datasets": datasets,
        "combiner": lambda votes: votes[0],
        **{"first": STORE, "second": STORE, "corrected": False},
        "progress": False,
    }
    if name in ("audit", "plot_roc"):
        arrays = {"scores": X.T, "members": X.T > 0.5, "attack": "threshold"}
        return arrays if name == "audit" else {"audits": fcmi.audit(**arrays), "ax": shared["ax"]}
    if name == "audit_model":
        data = {"x_train": X[:12], "y_train": Y[:12], "x_test": X[12:18], "y_test": Y[12:18]}
        options = {"references": 4, "attack": "threshold", "progress": False, "other_learner": True}
        return {"model": GaussianNB().fit(X[:12], Y[:12])} | data | options
    if name == "raw_bound":
        return {"function": len}
    if name in ("subgroups", "report"):
        scored = STORE.assign(score=STORE["prediction"] * 1.0, loss=STORE["prediction"] * 0.1)
        return {"dataset": scored, "path": "a.html", "attack": "threshold", "corrected": False}
    if name == "weight_norm":
        return {"module": SimpleNamespace(parameters=list)}
    if name in ("study", "tracking"):
        return {"stores": [STORE.assign(loss=STORE["prediction"] * 0)]}
    if name == "trade_off":
        table = pd.DataFrame({"n": [2, 3], "test_error": [0.2, 0.1], "bound": [0.1, 0.2]})
        return {"table": table, "ax": shared["ax"]}
    return shared | ({"x": X[:9], "y": Y[:9], "learner": GaussianNB()} if name == "measure" else {})


@pytest.fixture
def folder(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project / "file").touch()
    fcmi.write_store(STORE, "a.nc")
    return project


def accepted(call, key, values):
    """The names of the values that work. Each of the others must be refused in one line."""
    names = set()
    for name, value in values.items():
        try:
            call({key: value})
            names.add(name)
        except FcmiError as error:
            assert "\n" not in str(error) and len(str(error)) > 10
    return names


def assert_only(allowed, found):
    """`allowed` has, for each key, the names of the only values that have a meaning there."""
    extra = {key: names - set(allowed[key].split()) for key, names in found.items()}
    assert not {key: names for key, names in extra.items() if names}


MEANINGFUL_ARGUMENTS = {
    **dict.fromkeys(("only", "own", "curves", "names"), EMPTY),
    **dict.fromkeys(("seed", "shuffles"), "0 true"),
    **dict.fromkeys(("supersamples", "seeds", "trials", "gamma", "n", "d", "m"), "true"),
    **{"delta": "0", "latex.hue": EMPTY, "measures": "{} no_variables"},
    **dict.fromkeys(("study.names", "tracking.names"), f"{TEXT} {EMPTY} bytes"),
    **{"same_rows": FLAG, "trade_off.label": EMPTY, "trade_off.hue": "blank"},
    **{
        "as_frame": FLAG,
        "fit_params": "{}",
        "jobs": "none true",
        "digits": "-1 0 true",
        "loss": "{}",
    },
    **{"cache": "word blank tilde dot", "plot.x": "blank", "latex.x": "blank"},
    **{
        "enumerate_masks.y": "matrix",
        **{"write_store.path": "word tilde", "report.path": "word tilde bytes"},
        **{"title": TEXT + " bytes", "exposed": "-1 0 true"},
        "write_store.store": "no_variables",
    },
}
"""True counts as 1, and an empty collection as no choice. A default of None may be given."""
PUBLIC = {name: getattr(home, name) for home in (fcmi, exact) for name in home.__all__}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name]) and name != "embed"]
)
@pytest.mark.slow
def test_every_argument_of_every_public_function(folder, name, monkeypatch):
    # These two are slow, and the arguments are checked before they are called.
    monkeypatch.setattr(
        "fcmi.answers.report.draw_roc", lambda table, layout, files: files[0].touch()
    )
    monkeypatch.setattr("fcmi.answers.report.summary", lambda store: summary_to_show())
    function = PUBLIC[name]
    parameters = inspect.signature(function).parameters
    valid = {key: value for key, value in valid_arguments(name).items() if key in parameters}
    valid = {key: value for key, value in valid.items() if key != "x" or "table" not in valid}
    function(**valid)
    allowed, found = {}, {}
    for key, parameter in parameters.items():
        allowed[key] = MEANINGFUL_ARGUMENTS.get(f"{name}.{key}", MEANINGFUL_ARGUMENTS.get(key, ""))
        allowed[key] += f" {FLAG}" * (parameter.annotation is bool)
        allowed[key] += " none" * (parameter.default is None)
        # Those two are valid, and slow.
        left_out = {"jobs": "-1", "corrected": "true"}.get(key)
        values = {k: value for k, value in (PLAIN | OBJECTS).items() if k != left_out}
        found[key] = accepted(lambda change: function(**valid | change), key, values)
    assert_only(allowed, found)


MEANINGFUL_SETTINGS = {
    **dict.fromkeys(("data_dir", "title", "x_label", "y_label"), TEXT),
    **dict.fromkeys(("ignore", "one_hot", "freeze"), f"{TEXT} mixed"),
    **dict.fromkeys(("label", "inputs", "group"), "blank"),
    **dict.fromkeys(("slurm", "bounds", "loss", "names", "where"), "{}"),
    **dict.fromkeys(("experiments", "figures"), "none {}"),
    **dict.fromkeys(("jobs_per_gpu", "supersamples", "masks_per_job", "size"), "true"),
    **dict.fromkeys(("supersamples_per_job", "epochs", "predict_every"), "true"),
    **dict.fromkeys(("seed", "label_noise", "random_labels"), "0 true"),
    **dict.fromkeys(("momentum", "label_smoothing"), "0"),
    **dict.fromkeys(("lr", "std"), "1.5 true"),
    **dict.fromkeys(("weight_decay", "warmup"), "0 1.5 true"),
    **{"mean": "-1 0 1.5 true", "decimal": "dot", "params": "{} mapping"},
    **{"user": " ".join(PLAIN), "digits": "0 true", "colors": "{}"},
    **{"depends_on": "word blank tilde dot"},
}


@pytest.mark.parametrize(
    ("record", "place"),
    [
        (config.Config, lambda change: change),
        (config.Experiment, lambda change: {"experiments": {"toy": TOY | change}}),
        (config.Figure, lambda change: {"figures": {"fig1a": change}}),
        (OwnData, lambda change: {"experiments": {"toy": TOY | {"data": TOY["data"] | change}}}),
        (LossSettings, lambda change: {"experiments": {"toy": TOY | {"loss": change}}}),
        (
            ModuleSettings,
            lambda change: {"experiments": {"toy": TOY | {"learner": {"module": "a.b"} | change}}},
        ),
    ],
)
def test_every_key_of_a_config(plan, folder, record, place):
    def planned(change):
        return plan(plan_cache=plan_cache, **place(change)).offline_figures

    plan_cache, allowed, found = PlanCache(), {}, {}
    planned({})
    for setting in fields(record):
        key = setting.name
        allowed[key] = MEANINGFUL_SETTINGS.get(key, "") + " none" * (setting.default is None)
        allowed[key] += " 0 true" * (setting.type in (bool, bool | None))
        found[key] = accepted(planned, key, PLAIN)
    assert_only(allowed, found)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "npz", "xls"])
@pytest.mark.parametrize("keep", [0, 0.02, 0.6])
def test_an_empty_or_damaged_data_file_is_named(tmp_path, suffix, keep):
    path, frame = tmp_path / f"a.{suffix}", pd.DataFrame({"x": X[:, 0], "y": Y})
    writers = {
        "parquet": frame.to_parquet,
        "npz": lambda p: np.savez(p, **frame),
        "xlsx": frame.to_excel,
    }
    writers.get(suffix, lambda p: p.write_bytes(bytes(range(256))))(path)
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(FcmiError, match=rf"a\.{suffix}"):
        own_pool({"path": str(path), "label": "y"})


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("bounds a.nc --gamma nan", "gamma"),
        ("bounds a.nc --only nothing", "there is no bound 'nothing'"),
        ("bounds a.nc --own gone.py:f", "--own: cannot load gone.py:f"),
        ("summary file", "file is truncated"),
        ("compare a.nc gone.nc", "gone.nc does not exist"),
        ("bounds .", "must name a file"),
        ("bounds file", "file is truncated"),
        ("draw file/b.nc --size 9 --n 2", "cannot write file/b.nc"),
        ("draw b.nc --size -1 --n 2", "the pool's size is -1"),
        ("draw b.nc --size 9 --n 2 --seed -1", "seed: "),
        ("draw b.nc --size 9 --n 2 --group g", "--group names a column"),
        ("draw b.nc --data file --label y --n 2", "file: no header row"),
        ("draw b.nc --data toy.npz --group g --n 2", "toy.npz: it has no array 'g'"),
    ],
)
def test_the_command(folder, monkeypatch, capsys, typed, cause):
    monkeypatch.setattr(sys, "argv", ["fcmi", *typed.split()])
    with pytest.raises(SystemExit, match=f"^error: .*{cause}"):
        cli.main()
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("value", "kept"),
    [(True, "true"), (None, "null"), ({"a": [1]}, '{"a": [1]}'), (2, 2), ("a", "a")],
)
def test_any_attribute_can_be_written(tmp_path, value, kept):
    store = STORE.assign_attrs(note=value)
    fcmi.write_store(store, tmp_path / "a.nc")
    assert fcmi.read_store(tmp_path / "a.nc").note == kept and store.note is value
