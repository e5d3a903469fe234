"""The audit of one given model: how good it is, what an attack on it finds, and for whom."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fcmi.auditing.attacks import Attack
from fcmi.auditing.audit_result import Audit, exposed_class_note, metrics_of
from fcmi.auditing.metrics import Roc, rates_of
from fcmi.auditing.quality import Predictions
from fcmi.auditing.scores import ScoredRuns
from fcmi.auditing.targets import ScoredModel
from fcmi.auditing.transfer import attack_target
from fcmi.base.errors import FcmiError
from fcmi.data.pool import typed_labels
from fcmi.estimation.stores import learner_name
from fcmi.estimation.summary import with_interval

MOST_SUBGROUPS = 1000
MEASURES = {
    "error": "Error",
    "balanced_error": "Balanced error",
    "roc_auc": "ROC AUC",
    "mean_absolute_error": "Mean absolute error",
    "mean_loss": "Mean loss",
}


@dataclass(frozen=True)
class Subgroups:
    """A name, such as "hospital", and the subgroup of each column of a study's scores."""

    name: str
    values: pd.Index
    codes: np.ndarray
    """(column,): positions in `values`."""

    @classmethod
    def of(cls, name: str, values: pd.Series) -> "Subgroups":
        try:
            codes, found = pd.factorize(values, sort=True, use_na_sentinel=False)
        except TypeError as error:
            raise FcmiError(f"its values must be numbers or texts ({error})") from error
        if len(found) > MOST_SUBGROUPS:
            raise FcmiError(
                f"it has {len(found):,} values, and the limit is {MOST_SUBGROUPS:,}. Cut numbers "
                "into bands, as pandas.qcut does"
            )
        return cls(name, pd.Index(found), codes)


@dataclass(frozen=True)
class TrainedReferences:
    """What was trained, for the attack to compare the model with."""

    count: int
    training_size: int
    description: str


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModelAudit(Audit):
    """What `fcmi.audit_model` returns. `auc` and the other figures of `Audit` are the attack's.

    Example:
        >>> model = DecisionTreeClassifier(random_state=0).fit(x[::2], y[::2])
        >>> result = fcmi.audit_model(model, x[::2], y[::2], x[1::2], y[1::2])
        >>> result.quality.index.tolist(), len(result.classes)
        (['error', 'balanced_error'], 3)
    """

    quality: pd.DataFrame
    """The model's own figures on its held-out rows: a row for each measure, such as "error", with
    the columns value, low, high, baseline, and training for the value on its training rows."""
    classes: pd.DataFrame
    """A row for each class, with its recall and precision, and the attack on it."""
    subgroups: pd.DataFrame
    """A row for each subgroup, with the measures of `quality` and the attack on it."""
    subgroup_classes: pd.DataFrame
    """The recall and precision of each class within each subgroup."""
    blind_auc: float
    """How well the members are told without the model. It is NaN if that was not tried."""
    references: TrainedReferences
    learner: str | None
    """The name of the references' learner."""
    loss: str | None
    """The name of the loss whose negative is the score. It is None where scores are of classes."""
    is_of_groups: bool

    @property
    def attack_auc(self) -> float:
        """Another name for `auc`, which cannot be taken for the model's own ROC AUC."""
        return self.auc

    def __repr__(self) -> str:
        lines = [
            (
                MEASURES[str(name)],
                f"{with_interval(row.value, row.low, row.high)} held out, {row.training:.4f} in "
                "training" + ("" if np.isnan(row.baseline) else f". Baseline: {row.baseline:.4f}"),
            )
            for name, row in self.quality.iterrows()
        ]
        verdict = "beat guessing" if self.beats_guessing else "cannot be told from guessing"
        auc = with_interval(self.auc, self.auc_low, self.auc_high)
        lines.append(("Attack AUC", f"{auc}: the {self.attack} attack {verdict}"))
        lines += [*self._rates(), *self._notes(list(self.notes))]
        width = max(len(title) for title, _ in lines) + 2
        return "\n".join([self.sizes, *(f"{title:{width}}{text}" for title, text in lines)])


def audit_of_model(
    model: ScoredModel,
    scored: ScoredRuns,
    attack: Attack,
    references: TrainedReferences,
    subgroups: Subgroups | None,
    delta: float = 0.0,
) -> ModelAudit:
    """Check and attack a model that has predicted. `scored` holds its references' scores."""
    found = attack_target(model, scored, attack)
    roc, predictions = found.roc, model.predictions(found.roc.example)
    members, evidence = roc.members[0], np.full(len(model.pool.sizes), np.nan)
    evidence[roc.example] = roc.evidence[0]
    examples = scored.about_examples.iloc[roc.columns].assign(
        risk=expit(found.odds), member=members, score=found.scores
    )
    quality, by_subgroup = predictions.overall(), _by_subgroup(model, predictions, roc, subgroups)
    errors = quality.loc["error"].to_dict() if "error" in quality.index else {}
    return ModelAudit(
        **metrics_of(roc, found.odds[None], None, None, delta),
        attack=found.attack,
        sizes=f"The target alone: {members.sum():,} members and {(~members).sum():,} held out. "
        f"Its references: {references.description}",
        epsilon_note="it needs fair coins, and fcmi did not toss them for the target",
        examples=examples.iloc[np.lexsort([-roc.evidence[0], ~members])].reset_index(drop=True),
        summary=None,
        notes=(*scored.notes, *found.notes, *exposed_class_note(roc, scored)),
        find_evidence=partial(np.asarray, evidence),
        train_error=errors.get("training"),
        test_error=errors.get("value"),
        quality=quality,
        classes=_by_class(model, predictions, None if model.pool.is_grouped else roc),
        subgroups=by_subgroup[0],
        subgroup_classes=by_subgroup[1],
        blind_auc=found.blind_auc,
        references=references,
        learner=learner_name(model.rows.learner),
        loss=None if scored.are_logits else model.rows.loss or "own",
        is_of_groups=model.pool.groups is not None,
    )


def _attack_within(roc: Roc, inside: np.ndarray) -> dict[str, float]:
    """The attack's figures for some of the examples that `roc` is of."""
    columns = np.zeros(roc.columns.max() + 1, bool)
    columns[roc.columns] = inside
    return {k.replace("auc", "attack_auc"): v for k, v in rates_of(roc.within(columns)).items()}


def _by_class(model: ScoredModel, predictions: Predictions, roc: Roc | None) -> pd.DataFrame:
    """With groups there is no attack by class, as a group may hold several."""
    y, names = model.rows.y, model.rows.classes
    if y is None or not names:
        return pd.DataFrame()
    rows = [
        {"class": label}
        | predictions.within(y == c).counts()
        | (_attack_within(roc, y[model.pool.first_rows(roc.example)] == c) if roc else {})
        for c, label in enumerate(typed_labels(names))
    ]
    table = pd.DataFrame(rows)
    return pd.concat([table.iloc[:, :3], predictions.by_class(), table.iloc[:, 3:]], axis=1)


def _by_subgroup(
    model: ScoredModel, predictions: Predictions, roc: Roc, subgroups: Subgroups | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if subgroups is None:
        return pd.DataFrame(), pd.DataFrame()
    rows, classes, codes = [], [], subgroups.codes[roc.columns]
    for code in np.unique(codes):
        own = predictions.within(np.isin(predictions.example, roc.example[codes == code]))
        rows.append(own.as_row() | _attack_within(roc, codes == code))
        classes.append(_by_class(model, own, None))
    table, values = pd.DataFrame(rows), subgroups.values[np.unique(codes)]
    by_class = pd.concat(classes, ignore_index=True)
    name = "subgroup" if subgroups.name in {*table, *by_class} else subgroups.name
    table.insert(0, name, values)
    by_class.insert(0, name, values.repeat(len(classes[0])))
    return table, by_class
