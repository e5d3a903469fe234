"""The published attacks. Each gives (run, example) a number that is higher for members."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_expit

from fcmi.auditing.design import AnyReferences

LEAST_DEVIATION = 1e-30
"""As in the program of Carlini et al."""


def threshold(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """Yeom et al. (2018)."""
    return scores


def base(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """LeakPro's BASE: the log of the target's probability over the references' mean."""
    logs, count = log_expit(scores) if are_logits else scores, references.counts.sum(0)
    total = np.logaddexp(*references.totals(logs, np.logaddexp))
    return np.where(count > 0, logs - total + np.log(np.maximum(count, 1)), 0)


def base_tempered(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """BASE on half the logits."""
    return base(scores / 2, references, are_logits)


def lira(
    scores: np.ndarray, references: AnyReferences, are_logits: bool, fixed: bool = False
) -> np.ndarray:
    """Carlini et al. (2022), online, about the medians. It is 0 where a side has no reference."""
    found = np.zeros(scores.shape)
    for target, score in enumerate(scores):
        chosen = references.of(target)
        count, known = chosen.sum(1), scores[: chosen.shape[1]]
        ordered = np.sort(np.where(chosen, known, known.max()), axis=1)
        middle = np.stack([(count - 1) // 2, count // 2], axis=1)
        median = np.take_along_axis(ordered, middle, 1).mean(1)
        if fixed:  # One deviation for both sides and all examples changes no order.
            logs = -np.square(score - median) / 2
        else:
            mean = (known * chosen).sum(1) / np.maximum(count, 1)
            squares = (np.square(known - mean[:, None]) * chosen).sum(1)
            deviation = np.sqrt(squares / np.maximum(count, 1)) + LEAST_DEVIATION
            logs = -np.square((score - median) / deviation) / 2 - np.log(deviation)
        found[target] = np.where(count.all(0), logs[1] - logs[0], 0)
    return found


def lira_fixed(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """LiRA with one variance."""
    return lira(scores, references, are_logits, fixed=True)


Published = Callable[[np.ndarray, AnyReferences, bool], np.ndarray]
PUBLISHED: dict[str, Published] = {
    attack.__name__: attack for attack in (threshold, lira, lira_fixed, base, base_tempered)
}
