"""How good one given model is on its held-out rows, beside the simplest baseline.

With groups, each figure is a mean over groups of the mean over their rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fcmi.auditing.metrics import Roc
from fcmi.estimation.proportions import Rate, clopper_pearson, mean_of_proportions

COLUMNS = ["value", "low", "high", "baseline", "training"]
UNKNOWN = (np.nan,) * 3


@dataclass(frozen=True)
class Predictions:
    """A model's predictions, by row."""

    example: np.ndarray
    is_member: np.ndarray
    y: np.ndarray | None
    predicted: np.ndarray | None
    loss: np.ndarray
    """Used where `predicted` is not known."""
    scores: np.ndarray
    classes: int
    """How many there are; 0 for a regression."""
    is_counted: np.ndarray
    """The rows to measure. The baseline is from all the training rows."""

    def within(self, inside: np.ndarray) -> "Predictions":
        return replace(self, is_counted=self.is_counted & inside)

    @cached_property
    def _held_out(self) -> np.ndarray:
        return self.is_counted & ~self.is_member

    @cached_property
    def _constant(self) -> np.ndarray:
        """The one answer of the baseline: the commonest class in training, or the median."""
        assert self.y is not None
        y = self.y[self.is_member]
        return np.asarray(np.bincount(y).argmax() if self.classes else np.median(y, axis=0))

    def _by_example(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        number = np.unique(self.example[rows], return_inverse=True)[1]
        return np.bincount(number, values[rows]) / np.bincount(number)

    def _share(self, values: np.ndarray, rows: np.ndarray) -> Rate:
        means = self._by_example(values, rows)
        return clopper_pearson(means.sum(), len(means))

    def _mean(self, values: np.ndarray, rows: np.ndarray) -> Rate:
        """A t interval, on the log scale where the values are positive, as errors are skewed."""
        means = self._by_example(values, rows)
        if len(means) < 2:
            return (float(means[0]), np.nan, np.nan) if len(means) else UNKNOWN
        mean = float(means.mean())
        margin = stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means))
        if means.min() < 0 or not mean:
            return mean, mean - margin, mean + margin
        return mean, mean * np.exp(-margin / mean), mean * np.exp(margin / mean)

    def overall(self) -> pd.DataFrame:
        """A row for each measure. `training` is its value on the training rows."""
        rows = self._held_out, self.is_counted & self.is_member
        if self.predicted is None or self.y is None:
            found = [self._mean(self.loss, each) for each in rows]
            table = {"mean_loss": (*found[0], np.nan, found[1][0])}
        elif not self.classes:
            own, constant = (
                np.abs(each - self.y).reshape(len(self.y), -1).mean(1)
                for each in (self.predicted, self._constant)
            )
            others = self._mean(constant, rows[0])[0], self._mean(own, rows[1])[0]
            table = {"mean_absolute_error": (*self._mean(own, rows[0]), *others)}
        else:
            table = self._of_a_classifier(*rows)
        return pd.DataFrame.from_dict(table, "index", float, COLUMNS).rename_axis("measure")

    def _of_a_classifier(self, held_out: np.ndarray, trained: np.ndarray) -> dict[str, tuple]:
        assert self.y is not None
        y, wrong = self.y, np.asarray(self.predicted != self.y)
        of_constant = self._constant != y

        def balanced(errors: np.ndarray, rows: np.ndarray) -> Rate:
            each = [self._by_example(errors, rows & (y == c)) for c in np.unique(y[rows])]
            return mean_of_proportions(*(np.array([*map(of, each)]) for of in (np.sum, len)))

        table = {
            name: (*of(wrong, held_out), of(of_constant, held_out)[0], of(wrong, trained)[0])
            for name, of in (("error", self._share), ("balanced_error", balanced))
        }
        if self.classes == 2:
            table["roc_auc"] = (*self._auc(held_out), 0.5, self._auc(trained)[0])
        return table

    def _auc(self, rows: np.ndarray) -> Rate:
        assert self.y is not None
        is_second, example = self.y[rows] == 1, self.example[rows]
        if is_second.all() or not is_second.any():
            return UNKNOWN
        odds = np.where(is_second, 1, -1) * self.scores[rows]
        weights = 1 / np.bincount(example)[example]
        return Roc(odds[None], is_second[None], example, 0 * example, weights[None], rows, True).auc

    def by_class(self) -> pd.DataFrame:
        """Each class's recall and precision, if the classes were predicted.

        The baseline's recall is that of its one answer, and its precision that of any guess.
        """
        if self.predicted is None or self.y is None:
            return pd.DataFrame(index=range(self.classes))
        right, rows, table = self.predicted == self.y, self._held_out, []
        for c in range(self.classes):
            recall, share = self._share(right, rows & (self.y == c)), self._share(self.y == c, rows)
            precision = self._share(right, rows & (self.predicted == c))
            table.append([*recall, float(self._constant == c), *precision, share[0]])
        ends = ("", "_low", "_high", "_baseline")
        return pd.DataFrame(table, columns=[a + b for a in ("recall", "precision") for b in ends])

    def counts(self) -> dict[str, int]:
        """How many examples are measured, and how many of them were held out."""
        roles = {"examples": self.is_counted, "held_out": self._held_out}
        return {name: len(np.unique(self.example[rows])) for name, rows in roles.items()}

    def as_row(self) -> dict[str, float]:
        """The counts and the measures, as a row of a wide table."""
        return self.counts() | in_wide_form(self.overall().drop(columns="training"))


def in_wide_form(quality: pd.DataFrame) -> dict[str, float]:
    """A table of measures as one row, with names such as `error` and `error_low`."""
    return {
        str(measure) if column == "value" else f"{measure}_{column}": quality[column][measure]
        for measure in quality.index
        for column in quality
    }
