"""A membership audit: what an attacker can learn of who was trained on."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from fcmi.arguments import type_checked
from fcmi.auditing.attack import ATTACKS, LEARNED, Attack
from fcmi.auditing.design import Design, are_pairs
from fcmi.auditing.epsilon import audited_epsilon, objection
from fcmi.auditing.findings import RATES, Audit
from fcmi.auditing.rates import Rates, nats
from fcmi.auditing.scored import Scored, of_arrays, of_store
from fcmi.errors import FcmiError
from fcmi.estimation.answer import Summary, summary_of
from fcmi.estimation.scopes import Runs
from fcmi.estimation.table import epochs_of
from fcmi.store import PER_RUN, checked

MOST_IMBALANCE = 0.1


@type_checked
def audit(
    dataset: xr.Dataset | None = None,
    *,
    scores: Any = None,
    members: Any = None,
    signal: str = "logit",
    losses: Any = None,
    attack: str = LEARNED,
    delta: float = 0.0,
    epoch: int | None = None,
) -> Audit:
    """Attack each run in turn, with the other runs as references, and report what that finds.

    The attacker sees the target's score on an example, and the other runs' scores and members.

    Args:
        dataset: A store, best from `fcmi.measure(..., scores=True)`.
        scores: In place of a store, an array (run, example) from a study made elsewhere.
        members: With `scores`, of the same shape: whether the run trained on the example.
        signal: What `scores` holds: the "logit" or the "probability" of the true class, or a
            "loss", which is lower for members.
        losses: With `scores`, of the same shape: 0-1 errors, or losses from 0 to 1. They give the
            gap and the bound to quote. A `signal` of losses from 0 to 1 does so too.
        attack: "learned", which is fitted to the study, or a published one: "threshold", "lira",
            "lira_fixed", "base" or "base_tempered".
        delta: Of the differential privacy whose epsilon is bounded.
        epoch: By default the figures are of the last, and `evidence` is of all.
    """
    if (attack := attack.lower()) not in ATTACKS:
        raise FcmiError(f"attack must be one of {', '.join(ATTACKS)}, not {attack!r:.60}")
    if not 0 <= delta < 1:
        raise FcmiError(f"delta must be from 0 to below 1, not {delta}")
    if dataset is None:
        if scores is None or members is None or epoch is not None:
            raise FcmiError("give a store, or both `scores` and `members` of one epoch")
        return _of_arrays(of_arrays(scores, members, signal, losses), attack, delta)
    if signal != "logit" or any(array is not None for array in (scores, members, losses)):
        raise FcmiError("`scores`, `members`, `signal` and `losses` are for use without a store")
    return _of_store(checked(dataset), attack, delta, epoch)


def _of_arrays(scored: Scored, name: str, delta: float) -> Audit:
    runs, examples = scored.members.shape
    evidence, found = _found(scored, name, delta)
    share, summary = scored.members[:, scored.audited].mean(), None
    if scored.losses is not None and abs(share - 0.5) > MOST_IMBALANCE:
        found["notes"] += (f"No gap or bound: {share:.0%} are members, and they need about half.",)
    elif scored.losses is not None:
        summary = _summary(scored.members[:, scored.audited], scored.losses[:, scored.audited])
    sizes = f"{runs} runs of {examples:,} examples, with {scored.design} masks"
    return Audit(**found, sizes=sizes, summary=summary, find_evidence=partial(np.asarray, evidence))


def _summary(members: np.ndarray, losses: np.ndarray) -> Summary:
    """The bound to quote needs no pairs: each example stands beside one that counts for nothing."""
    loss = np.stack([np.zeros_like(losses), losses], axis=-1)[None]
    chosen = np.broadcast_to([False, True], loss[:, 0].shape)
    runs = Runs(members[None].astype(np.int8), loss, None, chosen=chosen)
    return summary_of(runs, round(members.sum(1).mean()))


def _of_store(store: xr.Dataset, name: str, delta: float, epoch: int | None) -> Audit:
    layers = dict(epochs_of(store))
    if epoch is not None and epoch not in layers:
        known = "no epochs" if None in layers else f"only {', '.join(map(str, layers))}"
        raise FcmiError(f"epoch: there is no epoch {epoch}; the store has {known}")
    shown = max(layers) if epoch is None else epoch
    evidence, found = _found(of_store(layers[shown]), name, delta)
    sizes = "n = {2}, supersamples = {0}, masks = {1}".format(*store["mask"].shape)
    sizes += "" if shown is None else f", epoch {shown}"
    wanted = store if epoch is None else layers[epoch]
    later = partial(_labelled, wanted, name, shown, evidence)
    return Audit(**found, sizes=sizes, summary=None, find_evidence=later)


def _labelled(store: xr.Dataset, name: str, shown: Any, known: np.ndarray) -> xr.DataArray:
    """The evidence at each epoch of `store`. That at `shown` is `known`."""
    layers = [
        known if epoch in (shown, None) else _evidence(of_store(layer), name)
        for epoch, layer in epochs_of(store)
    ]
    shape = len(layers), *(store.sizes[d] for d in ("run", "supersample", "pair", "side"))
    values = np.reshape(layers, shape).transpose(2, 1, 0, 3, 4)
    coords = {dim: store[dim] for dim in PER_RUN if dim in store.indexes}
    array = xr.DataArray(values, coords, PER_RUN, name="evidence")
    return array if "epoch" in store.dims else array.squeeze("epoch")


def _attack(scored: Scored, name: str) -> Attack:
    scores, members = (a[:, scored.audited] for a in (scored.scores, scored.members))
    return Attack(name, scores, members, scored.are_logits, scored.design)


def _evidence(scored: Scored, name: str) -> np.ndarray:
    return _whole(scored, _attack(scored, name).evidence()[0])


def _whole(scored: Scored, audited: np.ndarray) -> np.ndarray:
    """With NaN for the examples that are left out."""
    values = np.full(scored.members.shape, np.nan)
    values[:, scored.audited] = audited
    return values


def _found(scored: Scored, name: str, delta: float) -> tuple[np.ndarray, dict[str, Any]]:
    """The evidence, and the fields of `Audit` that stores and arrays have alike."""
    attack, kept = _attack(scored, name), scored.audited
    statistic, odds = attack.evidence()
    supersample = kept * scored.supersamples // len(scored.about_examples)
    example = scored.about_examples["example"].to_numpy()[kept]
    rates = Rates(statistic, attack.members, example, supersample)
    figures = {"auc": rates.auc} | {key: rates.true_positives(at) for key, at in RATES.items()}
    reason = objection(scored)
    return _whole(scored, statistic), {
        **{
            key + end: number
            for key, figure in figures.items()
            for end, number in zip(("", "_low", "_high"), figure, strict=True)
        },
        "attack": name,
        "roc": rates.roc,
        "nats": nats(odds, attack.members),
        "epsilon": None if reason else audited_epsilon(attack, delta),
        "delta": delta,
        "epsilon_note": reason or _neighbours(scored),
        "examples": _examples(scored, _whole(scored, odds)),
        "notes": (*scored.notes, *_of_fixed_examples(scored)),
    }


def _neighbours(scored: Scored) -> str:
    change = "replacing" if are_pairs(scored.members[:, scored.audited]) else "adding or removing"
    unit = "group" if "group" in scored.about_examples else "example"
    proviso = ", if each run had a seed of its own" if scored.has_one_seed is None else ""
    return f"for {change} one {unit}{proviso}"


def _of_fixed_examples(scored: Scored) -> list[str]:
    what = f"{scored.is_fixed.sum():,} examples were never held out, or never trained on"
    if len(scored.audited) < len(scored.is_fixed):
        return [f"{what}. They are left out."]
    if scored.is_fixed.any() and (
        scored.has_one_seed is None or scored.design != Design.INDEPENDENT
    ):
        return [f"{what}. They are attacked too, with references on one side at most."]
    return []


def _examples(scored: Scored, odds: np.ndarray) -> pd.DataFrame:
    """Means over the runs that trained on an example, and over the others, in all supersamples."""
    _, first, row = np.unique(
        scored.about_examples["example"], return_index=True, return_inverse=True
    )
    roles = scored.members, ~scored.members
    counts = [np.bincount(row, role.sum(0)) for role in roles]

    def means(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return (
                np.array([np.bincount(row, (values * role).sum(0, float)) for role in roles])
                / counts
            )

    (losses, loss), scores = scored.memorised, means(scored.scores)
    table = scored.about_examples.iloc[first].assign(
        risk=np.subtract(*means(expit(odds))),
        memorisation=np.subtract(*means(losses)[::-1]),
        score_trained=scores[0],
        score_held_out=scores[1],
        runs_trained=counts[0].astype(int),
        runs_held_out=counts[1].astype(int),
    )
    table.attrs["memorisation"] = loss
    return table.sort_values("risk", ascending=False, kind="stable", ignore_index=True)
