"""One given model: its arguments, checked against a store, and its score for each example."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import log_expit
from scipy.stats import rankdata

from fcmi.auditing.models import GivenModel, Outputs, Rows, is_model
from fcmi.auditing.quality import Predictions
from fcmi.auditing.references import DEVIATIONS
from fcmi.auditing.scores import ScoredRuns, as_scores, is_unwritten
from fcmi.base.arrays import aligned, as_numpy, refuse_other_order
from fcmi.base.errors import FcmiError
from fcmi.data.inputs import as_numbers, inputs_and_labels
from fcmi.data.pool import Pool, checksum_of, pool_from_arrays
from fcmi.estimation.stores import class_names, loss_settings, settings_of

NOT_THE_STORES = "not the data that this store came from. Give the same rows, in the same order"


@dataclass(frozen=True)
class Target:
    """The arguments of `fcmi.audit` that describe one given model."""

    model: GivenModel
    members: Any
    x: Any = None
    y: Any = None
    groups: Any = None
    members_score_lower: bool = False
    other_learner: bool = False

    @classmethod
    def of(
        cls, model: GivenModel, members: Any, x: Any, y: Any, groups: Any, **flags: bool
    ) -> "Target | None":
        """None if no model is given. The inputs are matched by their labels."""
        if model.model is None:
            given = {"members": members, "x": x, "y": y, "groups": groups}
            given |= {"returns": model.returns, "classes": model.classes}
            if names := [name for name, value in given.items() if value is not None]:
                raise FcmiError(f"with a store, `{names[0]}` needs a `target`")
            return None
        if members is None:
            raise FcmiError(
                "members: give a Boolean for each row: whether the target trained on it"
            )
        if is_model(model.model) and x is None:
            raise FcmiError("x: give the store's rows, for the target to predict on")
        x, y = (None, y) if x is None else inputs_and_labels(x, y)
        return cls(model, members, x, y, groups, **flags)


@dataclass(frozen=True)
class ScoredModel:
    """A given model's outputs on the rows of a pool, with its scores on the references' scale."""

    target: Target
    pool: Pool
    rows: Rows
    outputs: Outputs
    members: np.ndarray
    """(row,)."""
    scores: np.ndarray
    """(row,)."""
    notes: list[str]
    name: str
    """The argument that errors name."""

    @classmethod
    def of(
        cls, target: Target, pool: Pool, rows: Rows, members: np.ndarray, name: str
    ) -> "ScoredModel":
        """Let the model predict."""
        outputs = target.model.outputs(rows, name)
        if outputs.values.shape != members.shape or is_unwritten(outputs.values * 1.0).any():
            raise FcmiError(
                f"{name}: it must give a number for each of {len(members):,} rows, with none "
                "missing"
            )
        scores, notes = as_scores(outputs.values, outputs.signal or "logit", rows.are_logits)
        return cls(target, pool, rows, outputs, members, scores, notes, name)

    def predictions(self, examples: np.ndarray) -> Predictions:
        """Those on the rows of some examples."""
        rows, example = self.rows, self.pool.example_of_row
        loss = -log_expit(self.scores) if rows.are_logits else -self.scores
        given = rows.y, self.outputs.predicted, loss, self.scores, len(rows.classes)
        return Predictions(example, self.members, *given, np.isin(example, examples))


def scored_on_store(target: Target, store: xr.Dataset, references: ScoredRuns) -> ScoredModel:
    """Check that the target's data is the store's pool, and let the target predict on it."""
    model = target.model
    given = {k: getattr(target, k) for k in ("x", "y", "groups", "members")}
    given["target"] = None if is_model(model.model) else model.model
    (x, y, groups, members, values), index = aligned(given)
    refuse_other_order(store.attrs, index, "members")
    members = as_numpy(members)
    if members.ndim != 1 or members.dtype.kind not in "biuf" or not np.isin(members, (0, 1)).all():
        raise FcmiError(
            "members: give a Boolean for each row of the pool. From row numbers, make them with "
            "numpy.isin(numpy.arange(len(x)), numbers)"
        )
    is_real, loss = not references.are_logits, loss_settings(store).get("name")
    needs_y = loss != "returned"
    pool = pool_from_arrays(members if x is None else x, y if needs_y else None, is_real, groups)
    size = store.attrs.get("pool_size", max(len(pool.sizes), references.example.max() + 1))
    if len(members) != len(pool.y) or len(pool.sizes) != size:
        unit = "groups: give `groups`, a name for each row" if "group" in store else "rows"
        raise FcmiError(
            f"members: there are {len(members):,}, and the store's pool has {size:,} {unit}"
        )
    if x is not None:
        _check_inputs(pool, store)
    if pool.groups is not None:
        _check_groups(pool, store, members)
    labels, classes = _labels(pool, store, references.are_logits)
    form = json.loads(store.attrs.get("form", "{}")).get("inputs")
    learner = settings_of(store).get("learner", {})
    rows = Rows(x, y, labels, classes, references.are_logits, loss, learner, form, index)
    target = target if values is None else replace(target, model=replace(model, model=values))
    return ScoredModel.of(target, pool, rows, members.astype(bool), "target")


def _check_inputs(pool: Pool, store: xr.Dataset) -> None:
    """By their checksum or, in a store from the workflow, by those of their numeric columns."""
    if "inputs_checksum" in store.attrs:
        is_same = any(
            checksum_of(x) == store.attrs["inputs_checksum"] for x in (pool.x, as_numbers(pool.x))
        )
    else:
        recorded, found = (
            json.loads(store.attrs.get("column_checksums", "{}")),
            pool.column_checksums(),
        )
        is_same = not (recorded and found) or bool(recorded.items() & found.items())
    if not is_same:
        raise FcmiError(f"x: it is {NOT_THE_STORES} and of the same type")


def _labels(
    pool: Pool, store: xr.Dataset, has_classes: bool
) -> tuple[np.ndarray | None, list[str]]:
    """Each row's class index or real target, and the classes. Labels default to the store's."""
    y, names = pool.y if pool.y.size else None, pool.names.tolist()
    if not has_classes or "label" not in store:
        recorded = store.attrs.get("labels_checksum")
        if y is not None and recorded not in (None, checksum_of(y, pool.names)):
            raise FcmiError(f"y: it is {NOT_THE_STORES}")
        return y, names
    classes, stored = [*map(str, class_names(store))], store["label"].to_numpy().ravel()
    example = store["example"].to_numpy().ravel() if "example" in store else np.arange(stored.size)
    labels = np.zeros(len(pool.y), int)
    labels[example] = stored
    if y is None:
        return labels, classes
    if set(classes) == set(names):
        y, names = np.array([classes.index(name) for name in names])[y], classes
    if (y[example] != stored).any():
        raise FcmiError(f"y: it is {NOT_THE_STORES}")
    return y, names


def _check_groups(pool: Pool, store: xr.Dataset, members: np.ndarray) -> None:
    assert pool.groups is not None
    own = pool.groups[pool.first_rows(store["example"].to_numpy().ravel())]
    if (
        "group" not in store
        or (own.astype(str) != store["group"].to_numpy().ravel().astype(str)).any()
    ):
        raise FcmiError(f"groups: they are {NOT_THE_STORES}")
    if not np.isin(pool.mean_by_example(members), (0, 1)).all():
        raise FcmiError("members: a group is one example, so all its rows must be members, or none")


def refuse_other_signal(model: ScoredModel, drawn: np.ndarray, typical: np.ndarray) -> None:
    """Refuse one number a row that is clearly not of the kind that it is taken for.

    `typical` is the references' mean score on each of the examples `drawn`.
    """
    given, y, clear = model.target.model, model.rows.y, DEVIATIONS / np.sqrt(len(drawn))
    mean = model.pool.mean_by_example
    values, scores = (mean(a)[drawn] for a in (model.outputs.values, model.scores))
    y = mean(y)[drawn] if y is not None and y.ndim == 1 else np.zeros(len(drawn))
    follows_y, follows_references = (abs(rank_correlation(values, a)) for a in (y, typical))
    is_unstated = model.outputs.signal and given.signal == "logit" and not given.returns
    if is_unstated and not model.rows.are_logits and follows_y > max(follows_references, 0.5):
        raise FcmiError(
            f'{model.name}: its numbers follow y, as predictions do. Set returns="predictions" if '
            'they are, and returns="losses" if not'
        )
    is_in_doubt = is_unstated and model.rows.are_logits and 0 <= values.min() <= values.max() <= 1
    if is_in_doubt and max(follows_y, follows_references) > clear:
        raise FcmiError(
            f'{model.name}: its numbers all lie from 0 to 1. Set returns="probabilities" if they '
            'are of the second of two classes, or returns="losses" for cross-entropy. For those of '
            'the true class, give fcmi.audit signal="probability"'
        )
    is_reversed = rank_correlation(scores, typical) < -max(clear, 0.3)
    if model.outputs.signal and is_reversed and not model.target.members_score_lower:
        raise FcmiError(
            f"{model.name}: its scores fall where the references' rise. If they are losses, give "
            'signal="loss". If this is as it should be, set members_score_lower'
        )


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's, or 0 if either is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])
