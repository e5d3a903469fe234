"""What an audit found, and the few lines that say it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fcmi.estimation.answer import Summary, with_interval

RATES = {"tpr_1": 0.01, "tpr_01": 0.001}


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """Printed, it is a few lines. Intervals are 95% ones, for new examples."""

    attack: str
    sizes: str
    auc: float
    auc_low: float
    auc_high: float
    tpr_1: float
    """The share of members found at 1% false positives. NaN if there are too few scores."""
    tpr_1_low: float
    tpr_1_high: float
    tpr_01: float
    """The same at 0.1%."""
    tpr_01_low: float
    tpr_01_high: float
    nats: float
    """An estimate from below of what the scores reveal of a coin, which holds ln 2."""
    epsilon: float | None
    """A 95% lower bound. None where it does not hold."""
    delta: float
    epsilon_note: str
    """Which data sets count as neighbours, or why there is no epsilon."""
    roc: pd.DataFrame
    """The columns fpr and tpr."""
    examples: pd.DataFrame
    """A row for each example, the most exposed first."""
    summary: Summary | None
    """For arrays with losses: their gap and the bound to quote."""
    notes: tuple[str, ...]
    find_evidence: Callable[[], Any] = field(repr=False)

    @cached_property
    def evidence(self) -> Any:
        """Shaped as the scores: the log-odds of membership, or a published attack's statistic."""
        return self.find_evidence()

    def as_columns(self) -> dict[str, float]:
        """The figures, for a row of a table."""
        names = [name + end for name in ("auc", *RATES) for end in ("", "_low", "_high")]
        epsilon = np.nan if self.epsilon is None else self.epsilon
        return {name: getattr(self, name) for name in [*names, "nats"]} | {"epsilon": epsilon}

    def __repr__(self) -> str:
        lines = [
            (
                "AUC",
                f"{with_interval(self.auc, self.auc_low, self.auc_high)}: {self.attack} attack",
            ),
            *(("Finds", self._finds(name, at)) for name, at in RATES.items()),
            ("Reveals", f"{self.nats:.4f} nats of a coin's 0.6931, estimated from below"),
            ("Epsilon", self._epsilon()),
        ]
        if found := self.summary:
            bound = with_interval(found.value, found.low, found.high)
            lines += [
                ("Gap", with_interval(found.gap, found.gap_low, found.gap_high)),
                ("Bound", f"{bound}: {found.bound}, conditional, corrected"),
                ("Verdict", found.verdict),
            ]
        notes = [*(found.notes if found else ()), *self.notes]
        notes.append("Another attack may find more: a weak result proves no privacy.")
        lines += [("Note", note) for note in notes]
        return "\n".join([self.sizes, *(f"{title:9}{text}" for title, text in lines)])

    def _finds(self, name: str, at: float) -> str:
        value, low, high = (getattr(self, name + end) for end in ("", "_low", "_high"))
        where = f"at {100 * at:g}% false positives"
        if np.isnan(value):
            return f"No figure {where}: too few held-out scores"
        return f"{value:.2%} of members {where} (95%: {low:.2%} to {high:.2%})"

    def _epsilon(self) -> str:
        if self.epsilon is None:
            return f"None: {self.epsilon_note}"
        shown = np.floor(100 * self.epsilon) / 100
        return f"At least {shown:.2f} (95%, delta = {self.delta:g}), {self.epsilon_note}"
