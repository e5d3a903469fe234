"""Information-theoretic generalization bounds and membership audits for any learning algorithm.

>>> import fcmi
>>> from sklearn.datasets import load_wine
>>> from sklearn.tree import DecisionTreeClassifier
>>> x, y = load_wine(return_X_y=True)
>>> store = fcmi.measure(DecisionTreeClassifier(), x, y, n=40, supersamples=2, masks=20)
>>> table = fcmi.bounds(store).set_index(["bound", "scope"]).value
>>> bool(table["gap", "conditional"] < table["fcmi", "conditional"] < 1)
True
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.2.0"

# HDF5's locks fail on NFS, and every file here has one writer.
os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")

if TYPE_CHECKING:
    from fcmi.auditing.report import audit
    from fcmi.errors import FcmiError
    from fcmi.estimation.answer import summary
    from fcmi.estimation.comparison import compare
    from fcmi.estimation.pairs import leaks, pair_information
    from fcmi.estimation.statistics import Statistics
    from fcmi.estimation.subgroups import subgroups
    from fcmi.estimation.table import bounds, convergence
    from fcmi.experiment import draw, measure
    from fcmi.features import embed
    from fcmi.plotting.curves import plot
    from fcmi.plotting.latex import latex
    from fcmi.plotting.roc import plot_roc
    from fcmi.plotting.tradeoff import trade_off
    from fcmi.store import read_store, write_store
    from fcmi.studies import study

__all__ = [
    "FcmiError",
    "Statistics",
    "audit",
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
    "read_store",
    "study",
    "subgroups",
    "summary",
    "trade_off",
    "write_store",
]

# Loaded on first use: every job imports this package, and most need little of it.
_HOMES = {
    "FcmiError": "errors",
    "Statistics": "estimation.statistics",
    "audit": "auditing.report",
    "bounds": "estimation.table",
    "compare": "estimation.comparison",
    "convergence": "estimation.table",
    "draw": "experiment",
    "embed": "features",
    "latex": "plotting.latex",
    "leaks": "estimation.pairs",
    "measure": "experiment",
    "pair_information": "estimation.pairs",
    "plot": "plotting.curves",
    "plot_roc": "plotting.roc",
    "read_store": "store",
    "study": "studies",
    "subgroups": "estimation.subgroups",
    "summary": "estimation.answer",
    "trade_off": "plotting.tradeoff",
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
