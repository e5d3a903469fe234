"""One given model: its arguments, checked against a store, and its score for each example."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import rankdata

from fcmi.arrays import aligned, as_numpy, refuse_other_order
from fcmi.auditing.models import (
    GIVE_A_FUNCTION,
    Outputs,
    Rows,
    is_model,
    of_probabilities,
    outputs_of,
)
from fcmi.auditing.references import DEVIATIONS
from fcmi.auditing.scores import ScoredRuns, as_scores, is_unwritten
from fcmi.data.inputs import as_numbers, inputs_and_labels
from fcmi.data.pool import Pool, checksum_of, pool_from_arrays
from fcmi.errors import FcmiError, about
from fcmi.estimation.stores import class_names, loss_settings

NOT_THE_STORES = "not the data that this store came from. Give the same rows, in the same order"


@dataclass(frozen=True)
class Target:
    """The arguments of `fcmi.audit` that describe one given model."""

    model: Any
    members: Any
    x: Any = None
    y: Any = None
    groups: Any = None
    signal: str = "logit"
    members_score_lower: bool = False

    @classmethod
    def of(
        cls, model: Any, members: Any, x: Any, y: Any, groups: Any, *rest: Any
    ) -> "Target | None":
        """None if no model is given. The inputs are matched by their labels."""
        if model is None:
            if any(given is not None for given in (members, x, y, groups)):
                raise FcmiError("with a store, `members`, `x`, `y` and `groups` need a `target`")
            return None
        if members is None:
            raise FcmiError(
                "members: give a Boolean for each row: whether the target trained on it"
            )
        if is_model(model) and x is None:
            raise FcmiError("x: give the store's rows, for the target to predict on")
        x, y = (None, y) if x is None else inputs_and_labels(x, y)
        return cls(model, members, x, y, groups, *rest)


def outputs_by_example(
    target: Target, store: xr.Dataset, references: ScoredRuns
) -> tuple[Outputs, np.ndarray]:
    """The target's outputs and members for each example of the pool, which may be a group."""
    given = {k: getattr(target, k) for k in ("x", "y", "groups", "members")}
    given["target"] = None if is_model(target.model) else target.model
    (x, y, groups, members, values), index = aligned(given)
    refuse_other_order(store.attrs, index, "members")
    members = as_numpy(members)
    if members.ndim != 1 or members.dtype.kind not in "biuf" or not np.isin(members, (0, 1)).all():
        raise FcmiError(
            "members: give a Boolean for each row of the pool. From row numbers, make them with "
            "numpy.isin(numpy.arange(len(x)), numbers)"
        )
    is_real = not references.are_logits
    needs_y = loss_settings(store).get("name") != "returned"
    pool = pool_from_arrays(members if x is None else x, y if needs_y else None, is_real, groups)
    size = store.attrs.get("pool_size", max(len(pool.sizes), references.example.max() + 1))
    if len(members) != len(pool.y) or len(pool.sizes) != size:
        unit = "groups: give `groups`, a name for each row" if "group" in store else "rows"
        raise FcmiError(
            f"members: there are {len(members):,}, and the store's pool has {size:,} {unit}"
        )
    if x is not None:
        _check_inputs(pool, store)
    rows = Rows(x, y, *_labels(pool, store, references.are_logits))
    if values is None:
        outputs = outputs_of(target.model, rows, store, target.signal)
    else:
        with about("target"):
            outputs = _of_array(as_numpy(values), rows, target.signal)
    if outputs.values.shape != members.shape or is_unwritten(outputs.values * 1.0).any():
        raise FcmiError(
            f"target: it must give a number for each of {len(members):,} rows, with none missing"
        )
    if outputs.signal and rows.y is not None and is_real and rows.y.ndim == 1:
        _refuse_predictions(outputs.values, rows.y, pool, references)
    return _of_groups(outputs, members.astype(bool), pool, store, references.are_logits)


def _of_array(values: np.ndarray, rows: Rows, signal: str) -> Outputs:
    if values.dtype.kind not in "iuf" or values.ndim not in (1, 2):
        raise FcmiError(
            "give a fitted estimator, a torch module, a function, or a score for each row"
        )
    if (
        values.ndim == 2
        and values.shape[1] > 1
        and rows.y is not None
        and len(values) == len(rows.y)
    ):
        return of_probabilities(values, rows)
    return Outputs(values.ravel(), signal)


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


def _of_groups(
    outputs: Outputs, members: np.ndarray, pool: Pool, store: xr.Dataset, are_logits: bool
) -> tuple[Outputs, np.ndarray]:
    """The means over the rows of each group, as a store takes them."""
    if pool.groups is None:
        return outputs, members
    own = pool.groups[pool.first_rows(store["example"].to_numpy().ravel())]
    if (
        "group" not in store
        or (own.astype(str) != store["group"].to_numpy().ravel().astype(str)).any()
    ):
        raise FcmiError(f"groups: they are {NOT_THE_STORES}")

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(pool.example_of_row, values) / pool.sizes

    if not np.isin(shares := means(members), (0, 1)).all():
        raise FcmiError("members: a group is one example, so all its rows must be members, or none")
    scores = means(as_scores(outputs.values, outputs.signal or "logit", are_logits)[0])
    is_wrong = None if outputs.is_wrong is None else means(outputs.is_wrong)
    return Outputs(scores, None, is_wrong), shares == 1


def comparable_scores(
    outputs: Outputs, drawn: np.ndarray, typical: np.ndarray, references: ScoredRuns, target: Target
) -> tuple[np.ndarray, list[str]]:
    """The target's scores on the scale of the references, whose mean score is `typical`."""
    values, clear = outputs.values[drawn], DEVIATIONS / np.sqrt(len(drawn))
    is_in_doubt = outputs.signal and references.are_logits and target.signal == "logit"
    if is_in_doubt and values.min() >= 0 and values.max() <= 1:
        labels = references.about_examples.drop_duplicates("example").set_index("example")
        known = [typical, *([pd.factorize(labels["label"][drawn])[0]] if "label" in labels else [])]
        if any(abs(rank_correlation(values, each)) > clear for each in known):
            raise FcmiError(
                'target: its numbers all lie from 0 to 1. Give signal="probability" if they are of '
                'the true class, signal="loss" for cross-entropy, or all classes\' probabilities'
            )
    scores, notes = as_scores(values, outputs.signal or "logit", references.are_logits)
    if not target.members_score_lower and rank_correlation(scores, typical) < -max(clear, 0.3):
        raise FcmiError(
            "target: its scores fall where the references' rise. If they are losses, give "
            'signal="loss". If this is as it should be, set members_score_lower'
        )
    return scores, notes


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's, or 0 if either is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])


def _refuse_predictions(
    values: np.ndarray, y: np.ndarray, pool: Pool, references: ScoredRuns
) -> None:
    """Refuse numbers that follow a regression's targets more than the references' losses."""
    rows = pool.first_rows(references.example)
    with_losses = abs(rank_correlation(values[rows], references.scores.mean(0)))
    if rank_correlation(values[rows], y[rows]) > max(with_losses, 0.5):
        raise FcmiError("target: its numbers follow y, as predictions do. Give each row's loss")


def refuse_untrained(error: float, labels: np.ndarray, references: ScoredRuns) -> None:
    """A module has no mark of being fitted, so it is judged by its error on its own members."""
    if references.losses is None:
        return
    guessing = 1 - np.bincount(labels).max() / len(labels)
    learnt = references.losses[~references.members].mean()
    if learnt < guessing / 2 and error > (guessing + learnt) / 2:
        raise FcmiError(
            f"target: it errs on {error:.0%} of its own members, and the references on "
            f"{learnt:.0%} of new rows, so it was never fitted or takes other inputs. "
            f"{GIVE_A_FUNCTION}"
        )
