"""Information-theoretic generalization bounds and membership audits for any learning algorithm.

>>> import fcmi
>>> from sklearn.datasets import load_wine
>>> from sklearn.tree import DecisionTreeClassifier
>>> x, y = load_wine(return_X_y=True)
>>> store = fcmi.measure(DecisionTreeClassifier(), x, y, n=40, supersamples=2, masks=20)
>>> table = fcmi.bounds(store).set_index(["bound", "scope"]).value
>>> bool(table["gap", "conditional"] < table["fcmi", "conditional"] < 1)
True

The examples of the other functions go on from that of `measure`, with its `x`, `y` and `store`.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "2.2.0"

# HDF5's locks fail on NFS, and every file here has one writer.
os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")

if TYPE_CHECKING:
    from fcmi.answers.report import report
    from fcmi.answers.studies import study
    from fcmi.answers.subgroups import subgroups
    from fcmi.answers.tracking import tracking
    from fcmi.api.experiment import draw, embed, measure
    from fcmi.api.model_audit import audit_model
    from fcmi.auditing.audits import audit
    from fcmi.base.errors import FcmiError
    from fcmi.estimation.comparison import compare
    from fcmi.estimation.own import raw_bound
    from fcmi.estimation.statistics import Statistics
    from fcmi.estimation.summary import summary
    from fcmi.estimation.tables import bounds, convergence, leaks, pair_information
    from fcmi.learners.measures import Outputs, weight_norm
    from fcmi.plots.curves import plot
    from fcmi.plots.latex_tables import latex
    from fcmi.plots.tradeoffs import plot_roc, trade_off
    from fcmi.store import read_store, write_store

__all__ = [
    "FcmiError",
    "Outputs",
    "Statistics",
    "audit",
    "audit_model",
    "bounds",
    "compare",
    "convergence",
    "draw",
    "embed",
    "latex",
    "leaks",
    "measure",
    "pair_information",
    "plot",
    "plot_roc",
    "raw_bound",
    "read_store",
    "report",
    "study",
    "subgroups",
    "summary",
    "tracking",
    "trade_off",
    "weight_norm",
    "write_store",
]

# Loaded on first use: every job imports this package, and most need little of it.
_HOMES = {
    "FcmiError": "base.errors",
    "Outputs": "learners.measures",
    "Statistics": "estimation.statistics",
    "audit": "auditing.audits",
    "audit_model": "api.model_audit",
    "bounds": "estimation.tables",
    "compare": "estimation.comparison",
    "convergence": "estimation.tables",
    "draw": "api.experiment",
    "embed": "api.experiment",
    "latex": "plots.latex_tables",
    "leaks": "estimation.tables",
    "measure": "api.experiment",
    "pair_information": "estimation.tables",
    "plot": "plots.curves",
    "plot_roc": "plots.tradeoffs",
    "raw_bound": "estimation.own",
    "read_store": "store",
    "report": "answers.report",
    "study": "answers.studies",
    "subgroups": "answers.subgroups",
    "summary": "estimation.summary",
    "tracking": "answers.tracking",
    "trade_off": "plots.tradeoffs",
    "weight_norm": "learners.measures",
    "write_store": "store",
}


def __getattr__(name: str) -> Any:
    if name == "exact":
        return import_module("fcmi.exact")
    if name not in _HOMES:
        raise AttributeError(f"module 'fcmi' has no attribute {name!r}")
    return getattr(import_module(f"fcmi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
