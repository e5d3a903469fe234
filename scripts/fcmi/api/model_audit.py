"""`audit_model`: from a fitted model and its data to its audit, with references trained like it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fcmi.api.execution import train
from fcmi.api.preparation import CheckedCall, prepare
from fcmi.auditing.attacks import LEARNED, Attack, attack_named
from fcmi.auditing.model_result import ModelAudit, Subgroups, TrainedReferences, audit_of_model
from fcmi.auditing.models import GivenModel, Returns, Rows, is_model
from fcmi.auditing.scores import ScoredRuns, as_scores
from fcmi.auditing.targets import ScoredModel, Target
from fcmi.auditing.transfer import depends_on
from fcmi.base.arrays import aligned, has_real_values
from fcmi.base.errors import FcmiError, about
from fcmi.base.records import Json
from fcmi.base.validation import type_checked
from fcmi.data.inputs import as_inputs, column_names, concatenated, inputs_and_labels, shape_of
from fcmi.data.pool import Pool, as_labels, as_vector, checksum_of
from fcmi.data.sampling import Purpose, draw_folds, uniform
from fcmi.data.supersamples import Supersamples, of_examples
from fcmi.estimation.caveats import copies_note
from fcmi.learners.sklearn_api import comes_from, is_estimator, is_frozen, is_regressor, parts_of
from fcmi.runs.scoring import Scorer
from fcmi.runs.settings import MOST_MASKS

FEWEST_EXAMPLES, FEWEST_REFERENCES = 5, 4
REFERENCES, MOST_FOLDS = 20, 20
"""The attack needs each example held out twice: once as its target, and once as the reference."""
LOSSES = ("zero_one", "absolute", "squared", "returned")
SIDES = ("train", "test")


@type_checked
def audit_model(
    model: Any,
    x_train: Any,
    y_train: Any,
    x_test: Any,
    y_test: Any,
    *,
    learner: Any = None,
    groups: Any = None,
    subgroups: Any = None,
    sample_weight: Any = None,
    loss: str | None = None,
    returns: Returns | None = None,
    classes: Any = None,
    other_learner: bool = False,
    attack: str = LEARNED,
    references: int | None = None,
    seed: int = 0,
    cache: Any = None,
    jobs: int = 1,
    device: str = "auto",
    progress: bool = True,
    allow_copies: bool = False,
    verify: bool = True,
) -> ModelAudit:
    """Measure how good a fitted model is, and whether its outputs give away its training rows.

    Reference models are trained as the model was, on k-fold splits of all the rows. An attack
    learns from them what a training row's score looks like, and is then applied to the model.

    Args:
        model: A fitted scikit-learn estimator or skorch net; a torch module, which may be exported;
            or a function of `x`, or of `x` and `y`, that returns probabilities or each row's loss.
        x_train: The rows that the model was trained on, of any type that `measure` takes.
        y_train: Their labels or real targets. None for a `Dataset` of pairs, or without labels.
        x_test: Rows that the model never saw. The split must have been random.
        y_test: Their labels or real targets.
        learner: How to train a reference, as in `measure`. By default an estimator is cloned.
        groups: The patient or user of each row: a column's name, or a pair (train, test).
        subgroups: The values by which to break the figures down, given in the same way.
        sample_weight: The weights of the model's fit, as a pair (train, test).
        loss: "zero_one" for classes, "absolute" or "squared" for a regression, or "returned" if
            the model and the learner return each row's loss. By default it is "returned" without
            labels, "absolute" for a regressor or for labels with fractions, and else "zero_one".
        returns: What a module or function gives: "logits", "probabilities", "predictions" of a
            regression, or "losses". It is needed only where the outputs have two readings.
        classes: The label of each column of the outputs, if they are not in sorted order.
        other_learner: Accept a model that is unlike its references, as they are of another learner.
        attack: As for `fcmi.audit`.
        references: How many to train. By default 20, or up to 40 if under 10% were held out.
        seed, cache, jobs, device, progress, allow_copies, verify: As for `measure`.

    Returns:
        A `ModelAudit`. It prints as a few lines, and `fcmi.report` makes a page of it.

    Example:
        >>> from sklearn.ensemble import ExtraTreesClassifier
        >>> from sklearn.model_selection import train_test_split
        >>> x_train, x_test, y_train, y_test = train_test_split(x, y, random_state=0)
        >>> model = ExtraTreesClassifier(10, random_state=0).fit(x_train, y_train)
        >>> result = fcmi.audit_model(model, x_train, y_train, x_test, y_test)
        >>> result.test_error < 0.1, result.beats_guessing
        (True, True)
    """
    if not is_model(model):
        raise FcmiError(
            f"model: give a fitted estimator, a module or a function, not {model!r:.60}"
        )
    attack, learner = attack_named(attack), _learner_of(model) if learner is None else learner
    if references is not None and references < FEWEST_REFERENCES:
        raise FcmiError(f"references: give {FEWEST_REFERENCES} or more, not {references}")
    if references is not None and references > MOST_MASKS:
        raise FcmiError(f"references: the limit is {MOST_MASKS:,}, not {references:,}")
    by_row = {"groups": groups, "subgroups": subgroups, "sample_weight": sample_weight}
    by_row, members = _joined((x_train, x_test), (y_train, y_test), by_row)
    values, loss = by_row.pop("subgroups"), _loss_for(loss, model, by_row["y"])
    twice_each = np.ceil(1.99 / max(1 - members.mean(), 1 / MOST_FOLDS))
    references = references or max(REFERENCES, int(twice_each))
    given: Json = {"seed": seed, "scores": True, "device": device, "jobs": jobs}
    given |= {"progress": progress, "allow_copies": allow_copies, "verify": verify}
    scale = {"scale": 1} if loss in ("absolute", "squared") else {}  # Scores are never scaled.
    prepared = prepare(learner, {"name": loss} | scale, by_row, cache, given)
    pool, is_member = prepared.pool, _members_by_example(prepared.pool, members)

    # In a random order, so that no reference can tell which rows the model was trained on.
    order = uniform(len(is_member), prepared.settings.seed, Purpose.EXAMPLES).argsort(kind="stable")
    sample = of_examples(pool, order.reshape(1, -1, 1))
    with about("subgroups"):
        divided = None if values is None else _subgroups(subgroups, values, pool, order)
    target = Target(GivenModel(model, returns, classes), members, other_learner=other_learner)
    scored = ScoredModel.of(target, pool, _rows(prepared, by_row, sample), members, "model")

    runs = _references(prepared, sample, is_member[order], references)
    size = int(runs.members[0].sum())
    trained = TrainedReferences(references, size, f"{references} models, each trained on {size:,}")
    return audit_of_model(scored, runs, Attack.on(runs, attack), trained, divided)


def _learner_of(model: Any) -> Any:
    """An estimator is its own learner, unless a clone of it would keep what it has learnt."""
    if not is_estimator(model) or is_frozen(model):
        raise FcmiError(
            "learner: say how to train a model like this one, as in fcmi.measure: by an estimator, "
            "a function (x_train, y_train, x, seed), or {'module': a function that builds one}"
        )
    for net in (part for part in parts_of(model) if comes_from("skorch.net", part)):
        if not isinstance(net.module, type) and hasattr(net.module, "state_dict"):
            raise FcmiError(
                "learner: this net holds a trained module, so its clones would know its training "
                "rows. Give as `learner` the same net with the module's class, or a new module"
            )
    return model


def _loss_for(loss: str | None, model: Any, y: np.ndarray | None) -> str:
    if loss not in (None, *LOSSES):
        raise FcmiError(f"loss must be one of {', '.join(LOSSES)}, not {loss!r:.60}")
    if loss or y is None:
        return loss or "returned"
    is_regression = has_real_values(y) or (is_estimator(model) and is_regressor(model))
    return "absolute" if is_regression else "zero_one"


def _joined(xs: tuple[Any, Any], ys: tuple[Any, Any], others: Json) -> tuple[Json, np.ndarray]:
    """Each argument for the training rows and then the test rows, and which rows are the former."""
    for name, given in others.items():
        if not (
            isinstance(given, str | None) or (isinstance(given, list | tuple) and len(given) == 2)
        ):
            raise FcmiError(f"{name}: give a column's name, or a pair: for x_train and for x_test")
    sides = [_one_side(k, xs[k], ys[k], others) for k in (0, 1)]
    joined: Json = {}
    for name in sides[0]:
        first, second = (side[name] for side in sides)
        with about(f"{name}_train and {name}_test" if name in ("x", "y") else name):
            if (first is None) != (second is None):
                raise FcmiError("give both, or neither")
            if first is None or name == "x":
                joined[name] = None if first is None else concatenated(first, second)
            elif first.shape[1:] != second.shape[1:]:
                raise FcmiError(f"their shapes are {first.shape} and {second.shape}")
            else:  # NumPy would make text of numbers that meet text.
                is_mixed = (first.dtype.kind in "US") != (second.dtype.kind in "US")
                joined[name] = np.concatenate([first, second], dtype=object if is_mixed else None)
    return joined, np.arange(shape_of(joined["x"])[0]) < shape_of(sides[0]["x"])[0]


def _one_side(side: int, x: Any, y: Any, others: Json) -> Json:
    with about(f"x_{SIDES[side]}"):
        x, y = inputs_and_labels(x, y)
        found = {"x": x, "y": y}
        for name, given in others.items():
            if isinstance(given, str) and given not in column_names(x):
                raise FcmiError(f"it has no column {given!r}, which `{name}` names")
            found[name] = x[given] if isinstance(given, str) else given and given[side]
        found = dict(zip(found, aligned(found)[0], strict=True))
        found["x"] = as_inputs(found["x"])
        rows = shape_of(found["x"])[0]
        for name in (name for name in ("y", *others) if found[name] is not None):
            found[name] = as_labels(found[name]) if name == "y" else as_vector(found[name], name)
            if len(found[name]) != rows:
                raise FcmiError(f"it has {rows:,} rows, but its {name} has {len(found[name]):,}")
    return found


def _members_by_example(pool: Pool, members: np.ndarray) -> np.ndarray:
    shares = pool.mean_by_example(members)
    if is_split := int((shares % 1 > 0).sum()):
        raise FcmiError(
            f"groups: {is_split:,} have rows in both x_train and x_test, so the model has seen "
            "them. Leave their rows out of x_test, or train on a split by group"
        )
    if (counts := np.bincount(shares == 1, minlength=2)).min() < FEWEST_EXAMPLES:
        raise FcmiError(
            f"x_train has {counts[1]:,} examples and x_test {counts[0]:,}, but each needs at least "
            f"{FEWEST_EXAMPLES}"
        )
    return np.asarray(shares == 1)


def _subgroups(given: Any, values: np.ndarray, pool: Pool, order: np.ndarray) -> Subgroups:
    name = given if isinstance(given, str) else getattr(given[0], "name", None)
    by_row = Subgroups.of(name if isinstance(name, str) else "subgroup", pd.Series(values))
    codes = by_row.codes[pool.first_rows(np.arange(len(order)))]
    if (codes[pool.example_of_row] != by_row.codes).any():
        raise FcmiError("a group is one example, so all its rows must be in one subgroup")
    return replace(by_row, codes=codes[order])


def _rows(prepared: CheckedCall, by_row: Json, sample: Supersamples) -> Rows:
    """The rows as they were given, and the form in which the references will get them."""
    pool, loss = prepared.pool, prepared.loss
    form = prepared.job("").runner().form(sample)["inputs"]
    y, names = pool.y if loss.returns.needs_label else None, pool.names.tolist()
    classes, learner = names if loss.returns.has_classes else [], prepared.settings.learner.plain()
    return Rows(by_row["x"], by_row["y"], y, classes, bool(classes), loss.name, learner, form)


def _references(
    prepared: CheckedCall, sample: Supersamples, members: np.ndarray, count: int
) -> ScoredRuns:
    """Train `count` references, each on as many examples as the model's `members` are.

    If membership clearly depends on the class, they match it class by class. If the model has
    held out very few, they hold out more, so that each example has a turn.
    """
    pool = prepared.pool
    has_classes, order = prepared.loss.returns.has_classes, np.asarray(sample.example).ravel()
    strata = sample.y if has_classes and not sample.is_grouped else np.zeros(sample.n, int)
    strata = strata if depends_on(members, strata) else 0 * strata
    sizes = np.bincount(strata)
    fewest = sizes // min(count, MOST_FOLDS)
    held_out = np.bincount(strata, ~members).clip(fewest, sizes - fewest)
    masks = draw_folds(strata, held_out, prepared.settings.seed, count)
    key = checksum_of(np.array([sample.checksum, "folds"]), masks[0])[:16]
    records = sorted(train(prepared, key, [sample], [masks])[1], key=lambda run: run["run"][0])

    scorer = Scorer(prepared.loss, prepared.labels, with_scores=True)
    scores = np.array([scorer.scored(run, [sample])["score"][0, -1, :, 0] for run in records])
    about_examples, losses = pd.DataFrame({"example": order}), None
    if sample.group is not None:
        about_examples["group"] = sample.group.ravel()
    if has_classes and not sample.is_grouped:
        about_examples["label"] = np.array(pool.labels, object)[sample.y]
        losses = np.array([run["output"][0, -1, :, 0] != sample.y for run in records])
    scores = as_scores(scores, "logit", has_classes)[0]
    notes = copies_note(sample.share_of_copies(members[None] * 1))
    return ScoredRuns(
        scores, masks == 1, has_classes, about_examples, losses, notes=notes, are_folds=True
    )
