"""The corrected estimate, whose method follows from the loss."""

from fcmi.estimation.bayes import EmpiricalBayes
from fcmi.estimation.jackknife import Jackknife
from fcmi.estimation.plugin import PlugIn
from fcmi.estimation.scopes import Runs

Method = PlugIn | EmpiricalBayes | Jackknife


def method_for(runs: Runs, corrected: bool, gamma: float = 1.0) -> Method:
    if not corrected:
        return PlugIn(runs, gamma)
    return EmpiricalBayes(runs, gamma) if runs.is_zero_one else Jackknife(runs)
