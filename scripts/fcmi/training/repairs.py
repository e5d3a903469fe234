"""Which learners an earlier release trained wrongly. Their keys show it, and all others stay."""

from collections.abc import Sequence

from fcmi.data.pool import Label
from fcmi.records import Record, added
from fcmi.training.estimators import comes_from, is_pairwise, within
from fcmi.training.kinds.base import LearnerSettings
from fcmi.training.kinds.estimator import EstimatorSettings
from fcmi.training.labels import labels_named, labels_required
from fcmi.training.seeding import has_hidden_seeds

PLAIN_PACKAGE = "sklearn."
TO_INSPECT = ("sklearn.semi_supervised.", "sklearn.model_selection.")


class Repairs(Record):
    labels: tuple[Label, ...] | None = None
    """It needs these labels, and was fitted on class indices."""
    own_seeds: bool = added(default=False)
    """It has CatBoost's seed, which 1.0 did not set."""
    hidden_seeds: bool = added(default=False)
    """It has seeds that 1.1 did not reach."""
    pairwise: bool = added(default=False)
    """It takes a kernel, whose columns the workflow of 1.1 left in the pool's order."""
    byte_ids: bool = added(default=False)
    """It takes bytes as ids, which 1.1 divided by 255."""


def repairs_of(learner: LearnerSettings, labels: Sequence[Label]) -> Repairs:
    """It builds an estimator."""
    if not isinstance(learner, EstimatorSettings):
        return Repairs()
    template = learner.template()
    boosters = [part for part in within(template) if comes_from("catboost", part)]
    return Repairs(
        labels=labels_required(template, labels),
        own_seeds=any("random_state" not in booster.get_params() for booster in boosters),
        hidden_seeds=has_hidden_seeds(template),
        pairwise=is_pairwise(template),
    )


def needs_inspection(learner: LearnerSettings, labels: Sequence[Label]) -> bool:
    """Whether it may have repairs. scikit-learn's plain classes do what their `params` say."""
    if not isinstance(learner, EstimatorSettings):
        return False
    names = learner.references()
    are_plain = all(n.startswith(PLAIN_PACKAGE) and not n.startswith(TO_INSPECT) for n in names)
    return not are_plain or guessed_repairs(learner, labels) != Repairs()


def guessed_repairs(learner: LearnerSettings, labels: Sequence[Label]) -> Repairs:
    """From the settings alone, where the learner cannot be built. A job checks the guess."""
    if not isinstance(learner, EstimatorSettings):
        return Repairs()
    packages = {name.partition(".")[0] for name in learner.references()}
    words = {part for part in within(learner.params) if isinstance(part, str)}
    return Repairs(
        labels=labels_named(learner.params, labels),
        own_seeds="catboost" in packages and "random_state" not in words,
        hidden_seeds=bool(packages & {"xgboost", "lightgbm"})
        and any(word.endswith("seed") for word in words),
        pairwise="precomputed" in words,
    )
