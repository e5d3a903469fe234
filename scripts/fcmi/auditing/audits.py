"""A membership audit: what an attacker can learn of who was trained on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from fcmi.auditing.attacks import ATTACKS, LEARNED, Attack
from fcmi.auditing.metrics import Roc, most_exposed, rates_of, revealed_information
from fcmi.auditing.privacy import (
    audited_epsilon,
    audited_mu,
    gaussian_epsilon,
    guesses_of,
    why_no_epsilon,
)
from fcmi.auditing.references import Design, are_pairs, have_unequal_rates
from fcmi.auditing.scores import (
    ScoredRuns,
    refuse_reversed,
    scores_of_arrays,
    scores_of_store,
    with_signal,
)
from fcmi.auditing.targets import Target
from fcmi.auditing.transfer import AttackedTarget, attack_target
from fcmi.errors import FcmiError
from fcmi.estimation.stores import Runs, epochs_of, last_epoch
from fcmi.estimation.summary import Summary, summary_of, with_interval
from fcmi.results import WIDE_SUFFIXES, Result, to_wide_row
from fcmi.store import PER_RUN, checked
from fcmi.validation import type_checked

FALSE_POSITIVE_RATES = {"tpr_1": 0.01, "tpr_01": 0.001}
MOST_IMBALANCE = 0.1
"""The gap and its bound need a share of members that is this close to a half."""


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `fcmi.audit` returns. It prints as a few lines. Intervals are 95%, for new examples."""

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
    """The share of members found at 0.1% false positives."""
    tpr_01_low: float
    tpr_01_high: float
    nats: float
    """An estimate from below of what the scores reveal of a coin, which holds ln 2."""
    epsilon: float | None
    """A 95% lower bound on the epsilon of differential privacy. None where it does not hold."""
    delta: float
    epsilon_note: str
    """Which data sets count as neighbours, or why there is no epsilon."""
    mu: float | None
    """An approximate 95% lower limit on the mu of Gaussian differential privacy, or None."""
    epsilon_gaussian: float | None
    """The epsilon that `mu` implies if the trade-off curve is Gaussian. It needs a `delta`."""
    roc: pd.DataFrame
    """The ROC curve, as the columns fpr and tpr."""
    examples: pd.DataFrame
    """A row for each example, the most exposed first."""
    summary: Summary | None
    """For arrays with losses: their gap and the bound to quote."""
    notes: tuple[str, ...]
    results: list[Result]
    """The metrics above, as rows of the table of results."""
    find_evidence: Callable[[], Any] = field(repr=False)
    train_error: float | None = None
    test_error: float | None = None
    """For a target whose classes are known: its errors on its members, and on the other rows."""

    @cached_property
    def evidence(self) -> Any:
        """The log-odds of membership, or a published attack's statistic, shaped as the scores."""
        return self.find_evidence()

    @property
    def caveats(self) -> list[str]:
        """The notes, and why any figure is missing: what a table of the metrics must carry."""
        lacking = [at for name, at in FALSE_POSITIVE_RATES.items() if np.isnan(getattr(self, name))]
        return [
            *self.notes,
            *(f"No figure at {100 * at:g}% false positives: too few scores." for at in lacking[:1]),
            *([f"No epsilon: {self.epsilon_note}."] if self.epsilon is None else []),
        ]

    def as_columns(self) -> dict[str, float]:
        """The metrics as a wide row, such as `fcmi.study` has."""
        return to_wide_row(self.results)

    def __repr__(self) -> str:
        auc = with_interval(self.auc, self.auc_low, self.auc_high)
        lines = [
            ("AUC", f"{auc}: {self.attack} attack"),
            *(("Finds", self._finds(name, at)) for name, at in FALSE_POSITIVE_RATES.items()),
            ("Reveals", f"{self.nats:.4f} nats of a coin's 0.6931, estimated from below"),
            ("Epsilon", self._epsilon()),
        ]
        if self.mu is not None:
            lines.append(("Mu", self._mu(self.mu)))
        if self.test_error is not None:
            errors = f"{self.train_error:.4f} in training, {self.test_error:.4f} held out"
            lines.insert(0, ("Errors", errors))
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
        value, low, high = (getattr(self, name + end) for end in WIDE_SUFFIXES.values())
        where = f"at {100 * at:g}% false positives"
        if np.isnan(value):
            return f"No figure {where}: too few held-out scores"
        return f"{value:.2%} of members {where} (95%: {low:.2%} to {high:.2%})"

    def _epsilon(self) -> str:
        if self.epsilon is None:
            return f"None: {self.epsilon_note}"
        return (
            f"At least {at_least(self.epsilon)} (95%, delta = {self.delta:g}), {self.epsilon_note}"
        )

    def _mu(self, mu: float) -> str:
        text = f"At least {at_least(mu)} (approximate, 95%) in Gaussian differential privacy"
        text += ", on the same terms"
        if self.epsilon_gaussian is None:
            return text
        implied = at_least(self.epsilon_gaussian)
        return f"{text}. If the trade-off curve is Gaussian, epsilon is at least {implied}"


def at_least(limit: float) -> str:
    """A lower limit to two places, rounded down."""
    return f"{np.floor(100 * limit) / 100:.2f}"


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
    members_score_lower: bool = False,
    target: Any = None,
    x: Any = None,
    y: Any = None,
    groups: Any = None,
) -> Audit:
    """Attack each run in turn, with the other runs as references, and report what that finds.

    The attacker sees the target's score on an example, and the other runs' scores and members.
    With `target`, that one model is attacked, and all the runs are its references.

    Args:
        dataset: A store, from `fcmi.measure(..., scores=True)`.
        scores: In place of a store, an array (run, example) from a study made elsewhere.
        members: With `scores`, of the same shape: whether the run trained on the example. With
            `target`, a Boolean for each row of the pool.
        signal: What `scores` or an array `target` holds: the "logit" or the "probability" of the
            true class, or a "loss". With a store alone, "loss" attacks its losses.
        losses: With `scores`, of the same shape: 0-1 errors, or losses from 0 to 1. They give the
            gap and the bound to quote. A `signal` of losses from 0 to 1 does so too.
        attack: "learned", which is fitted to the study, or a published one: "threshold", "lira",
            "lira_fixed", "base" or "base_tempered".
        delta: Of the differential privacy whose epsilon is bounded.
        epoch: By default the figures are of the last, and `evidence` is of all.
        members_score_lower: Accept a study made elsewhere whose members score clearly lower.
        target: A fitted estimator; a torch module; a function of `x`, or of `x` and `y`, that
            returns probabilities (row, class) or each row's loss; or a score for each row.
        x: With a `target` that is no array, the inputs that the store was measured on.
        y: Their labels or real targets.
        groups: For a store with groups, the group of each row.
    """
    if not 0 <= delta < 1:
        raise FcmiError(f"delta must be from 0 to below 1, not {delta}")
    if dataset is None:
        if (
            scores is None
            or members is None
            or any(a is not None for a in (epoch, target, x, y, groups))
        ):
            raise FcmiError("give a store, or both `scores` and `members` of one epoch")
        scored = scores_of_arrays(scores, members, signal, losses)
        if not members_score_lower:
            refuse_reversed(scored)
        return _audit_arrays(scored, attack, delta)
    if scores is not None or losses is not None:
        raise FcmiError("`scores` and `losses` are for use without a store")
    if given := Target.of(target, members, x, y, groups, signal, members_score_lower):
        return _audit_target(checked(dataset), given, attack, delta, epoch)
    store = with_signal(checked(dataset), signal)
    if "score" in store and "versions" not in store.attrs and not members_score_lower:
        refuse_reversed(scores_of_store(last_epoch(store)))
    return _audit_store(store, attack, delta, epoch)


def roc_of(store: xr.Dataset, name: str, target: Target | None) -> Roc:
    """The curve of an attack on a checked store that has no epoch dimension, or on a target."""
    if target:
        return _attack_target(store, target, name)[1].roc
    scored = scores_of_store(store)
    attack = _attack(scored, name)
    return _roc(scored, attack, attack.evidence()[0])


def _audit_arrays(scored: ScoredRuns, name: str, delta: float) -> Audit:
    runs, examples = scored.members.shape
    evidence, found = _findings(scored, name, delta)
    share, summary = scored.members[:, scored.audited].mean(), None
    if scored.losses is not None and abs(share - 0.5) > MOST_IMBALANCE:
        found["notes"] += (f"No gap or bound: {share:.0%} are members, and they need about half.",)
    elif scored.losses is not None:
        summary = _summary(scored.members[:, scored.audited], scored.losses[:, scored.audited])
    sizes = f"{runs} runs of {examples:,} examples, with {scored.design} masks"
    return Audit(**found, sizes=sizes, summary=summary, find_evidence=partial(np.asarray, evidence))


def _summary(members: np.ndarray, losses: np.ndarray) -> Summary:
    """The gap and the bound to quote, for runs that need not be paired.

    That bound is of single losses, so each example is paired with a dummy outside the subgroup.
    """
    loss = np.stack([np.zeros_like(losses), losses], axis=-1)[None]
    counted = np.broadcast_to([False, True], loss[:, 0].shape)
    runs = Runs(members[None].astype(np.int8), loss, None, in_subgroup=counted)
    return summary_of(runs, round(members.sum(1).mean()))


def _at_epoch(store: xr.Dataset, epoch: int | None) -> tuple[Any, xr.Dataset, str]:
    """The epoch to audit, the store at that epoch, and a line with its sizes."""
    layers = dict(epochs_of(store))
    if epoch is not None and epoch not in layers:
        epochs = "no epochs" if None in layers else f"only {', '.join(map(str, layers))}"
        raise FcmiError(f"epoch: there is no epoch {epoch}; the store has {epochs}")
    shown = max(layers) if epoch is None else epoch
    sizes = "n = {2}, supersamples = {0}, masks = {1}".format(*store["mask"].shape)
    return shown, layers[shown], sizes + ("" if shown is None else f", epoch {shown}")


def _audit_store(store: xr.Dataset, name: str, delta: float, epoch: int | None) -> Audit:
    shown, layer, sizes = _at_epoch(store, epoch)
    evidence, found = _findings(scores_of_store(layer), name, delta)
    later = partial(_evidence_by_epoch, store if epoch is None else layer, name, shown, evidence)
    return Audit(**found, sizes=sizes, summary=None, find_evidence=later)


def _attack_target(
    store: xr.Dataset, target: Target, name: str
) -> tuple[ScoredRuns, AttackedTarget]:
    if "score" not in store:
        raise FcmiError("a target needs references with scores: measure with scores=True")
    references = scores_of_store(store)
    return references, attack_target(target, store, references, _attack(references, name))


def _audit_target(
    store: xr.Dataset, target: Target, name: str, delta: float, epoch: int | None
) -> Audit:
    _, layer, sizes = _at_epoch(store, epoch)
    references, found = _attack_target(layer, target, name)
    roc, wrong = found.roc, found.is_wrong
    members, evidence = roc.members[0], np.full(found.pool_size, np.nan)
    evidence[roc.example] = roc.evidence[0]
    examples = references.about_examples.iloc[roc.columns].assign(
        risk=expit(found.odds), member=members, score=found.scores
    )
    order = np.lexsort([-roc.evidence[0], ~members])
    return Audit(
        **_metrics(roc, found.odds[None], None, None, delta),
        attack=found.attack,
        sizes=f"The target alone: {members.sum():,} members and {(~members).sum():,} held out. "
        f"Its references: {sizes}",
        epsilon_note="it needs fair coins, and fcmi did not toss them for the target",
        examples=examples.iloc[order].reset_index(drop=True),
        summary=None,
        notes=(*references.notes, *found.notes, *_exposed_class(roc, references)),
        find_evidence=partial(np.asarray, evidence),
        train_error=None if wrong is None else float(wrong[members].mean()),
        test_error=None if wrong is None else float(wrong[~members].mean()),
    )


def _evidence_by_epoch(
    store: xr.Dataset, name: str, shown: Any, at_shown: np.ndarray
) -> xr.DataArray:
    """The labelled evidence at each epoch of `store`, given that at the epoch `shown`."""
    layers = [
        at_shown if epoch in (shown, None) else _evidence(scores_of_store(layer), name)
        for epoch, layer in epochs_of(store)
    ]
    shape = len(layers), *(store.sizes[d] for d in ("run", "supersample", "pair", "side"))
    values = np.reshape(layers, shape).transpose(2, 1, 0, 3, 4)
    coords = {dim: store[dim] for dim in PER_RUN if dim in store.indexes}
    array = xr.DataArray(values, coords, PER_RUN, name="evidence")
    return array if "epoch" in store.dims else array.squeeze("epoch")


def _attack(scored: ScoredRuns, name: str) -> Attack:
    if (name := name.lower()) not in ATTACKS:
        raise FcmiError(f"attack must be one of {', '.join(ATTACKS)}, not {name!r:.60}")
    scores, members = (a[:, scored.audited] for a in (scored.scores, scored.members))
    if have_unequal_rates(members):  # A run's level of scores would tell its rate.
        scores = scores - np.median(scores, axis=1, keepdims=True) + np.median(scores)
    return Attack(name, scores, members, scored.are_logits, scored.design)


def _evidence(scored: ScoredRuns, name: str) -> np.ndarray:
    return _with_all_columns(scored, _attack(scored, name).evidence()[0])


def _with_all_columns(scored: ScoredRuns, audited: np.ndarray) -> np.ndarray:
    """Values of the audited columns, with NaN for the examples that were left out."""
    values = np.full(scored.members.shape, np.nan)
    values[:, scored.audited] = audited
    return values


def _roc(scored: ScoredRuns, attack: Attack, statistic: np.ndarray) -> Roc:
    kept = scored.audited
    supersample = kept * scored.supersamples // len(scored.about_examples)
    return Roc(statistic, attack.members, scored.example[kept], supersample, attack.weights, kept)


def _findings(scored: ScoredRuns, name: str, delta: float) -> tuple[np.ndarray, dict[str, Any]]:
    """The evidence, and the fields of `Audit` that stores and arrays have alike."""
    attack = _attack(scored, name)
    statistic, odds = attack.evidence()
    roc, reason, epsilon, mu = _roc(scored, attack, statistic), why_no_epsilon(scored), None, None
    if not reason:
        guesses = guesses_of(attack)
        epsilon, mu = audited_epsilon(*guesses, delta), audited_mu(*guesses)
    return _with_all_columns(scored, statistic), _metrics(roc, odds, epsilon, mu, delta) | {
        "attack": attack.name,
        "epsilon_note": reason or _neighbours(scored),
        "examples": _examples(scored, _with_all_columns(scored, odds)),
        "notes": (
            *scored.notes,
            *_notes_on_constant_examples(scored),
            *_exposed_class(roc, scored),
        ),
    }


def _metrics(
    roc: Roc, odds: np.ndarray, epsilon: float | None, mu: float | None, delta: float
) -> dict[str, Any]:
    """The fields of `Audit` that are numbers, and its curve."""
    rates = {key: roc.true_positive_rate(at) for key, at in FALSE_POSITIVE_RATES.items()}
    limits = {
        "nats": revealed_information(odds, roc.members, roc.weights),
        "epsilon": epsilon,
        "mu": mu,
        "epsilon_gaussian": gaussian_epsilon(mu, delta) if delta and mu is not None else None,
    }
    results = [
        Result(quantity, "", "attack", value=value, low=low, high=high)
        for quantity, (value, low, high) in ({"auc": roc.auc} | rates).items()
    ]
    results += [
        Result(k, "", "attack", value=np.nan if v is None else v) for k, v in limits.items()
    ]
    return to_wide_row(results) | limits | {"results": results, "roc": roc.points, "delta": delta}


def _exposed_class(roc: Roc, scored: ScoredRuns) -> list[str]:
    if "label" not in scored.about_examples:
        return []
    codes, names = pd.factorize(scored.about_examples["label"])
    classes = pd.DataFrame([rates_of(roc.within(codes == code)) for code in range(len(names))])
    if (code := most_exposed(rates_of(roc), classes)) is None:
        return []
    auc, found = classes.loc[code, ["auc", "tpr_1"]]
    finds = (
        ""
        if np.isnan(found)
        else f", and {found:.0%} of its members are found at 1% false positives"
    )
    return [
        f"Class {names[code]} is clearly more exposed than the whole: its AUC is {auc:.2f}{finds}."
    ]


def _neighbours(scored: ScoredRuns) -> str:
    """The notion of neighbouring data sets that the bound on epsilon is for, and its premises."""
    change = "replacing" if are_pairs(scored.members[:, scored.audited]) else "adding or removing"
    unit = "group" if "group" in scored.about_examples else "example"
    return (
        f"for {change} one {unit}, if the masks were independent fair coins and each run drew its "
        "randomness from a seed of its own"
    )


def _notes_on_constant_examples(scored: ScoredRuns) -> list[str]:
    what = f"{scored.is_constant.sum():,} examples were never held out, or never trained on"
    is_kept = len(scored.audited) == len(scored.is_constant) and scored.design is Design.INDEPENDENT
    if scored.is_constant.any() and not is_kept:
        return [f"{what}. They are left out."]
    if scored.is_constant.any() and not scored.has_own_masks:
        return [f"{what}. They are attacked too, with references on one side at most."]
    return []


def _examples(scored: ScoredRuns, odds: np.ndarray) -> pd.DataFrame:
    """A row for each example: its means over the runs that trained on it, and over the others."""
    _, first, row = np.unique(scored.example, return_index=True, return_inverse=True)
    roles = scored.members, ~scored.members
    counts = [np.bincount(row, role.sum(0)) for role in roles]

    def means(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            sums = np.array([np.bincount(row, (values * role).sum(0, float)) for role in roles])
            return sums / counts

    (losses, loss), scores = scored.memorisation_loss, means(scored.scores)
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
