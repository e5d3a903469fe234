"""What the learned attack sees of a target's score and of its references' scores."""

from dataclasses import dataclass

import numpy as np

from fcmi.auditing.design import AnyReferences
from fcmi.auditing.published import base, base_tempered

SIDES = np.array([-0.5, 0.5])[:, None, None]
MEAN_PRIOR, VARIANCE_PRIOR = 1, 3
"""In observations."""
TRUSTED = 4
"""The first signals are BASE's, which need the fewest references."""


@dataclass(frozen=True)
class Scale:
    """Of a whole study, towards which each example's estimates are shrunk."""

    shift: float
    variance: float
    """Within an example and a side. Like the shift, it is in normal quantiles."""
    spread: float
    """Of the scores themselves, within an example."""

    @classmethod
    def of(cls, scores: np.ndarray, quantiles: np.ndarray, members: np.ndarray) -> "Scale":
        centred, coins = (a - a.mean(0, dtype=np.float32) for a in (quantiles, members))
        shift = float((centred * coins).sum() / max(np.square(coins).sum(), 1))
        variance = np.square(centred - shift * coins).sum() / (centred.size - centred.shape[1])
        spreads = scores.std(0, dtype=float)
        spread = np.median(spreads[spreads > 0]) if spreads.any() else 1
        return cls(shift, max(float(variance), 1e-6), float(spread))


def signals_and_context(
    scores: np.ndarray,
    quantiles: np.ndarray,
    references: AnyReferences,
    are_logits: bool,
    scale: Scale,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Signals rise with membership. The context says how far to trust each, for this example."""
    counts, sums, squares = references.counts, *map(references.totals, (quantiles, quantiles**2))
    count = np.maximum(counts.sum(0), 1)
    centre = (sums - counts * SIDES * scale.shift).sum(0) / count
    means = (sums + MEAN_PRIOR * (centre + SIDES * scale.shift)) / (counts + MEAN_PRIOR)
    scatter = np.maximum(squares - sums**2 / np.maximum(counts, 1), 0)
    freedom = np.maximum(counts - 1, 0)
    pooled = (scatter.sum(0) + VARIANCE_PRIOR * scale.variance) / (freedom.sum(0) + VARIANCE_PRIOR)
    variances = (scatter + VARIANCE_PRIOR * pooled) / (freedom + VARIANCE_PRIOR)
    standard = (quantiles - means) / np.sqrt(variances)
    logs = -(standard**2 + np.log(variances)) / 2
    from_middle = quantiles - means.mean(0)
    bases = [attack(scores, references, are_logits) for attack in (base, base_tempered)]
    signals = [
        *bases,
        *np.maximum(bases, 0),
        logs[1] - logs[0],
        *standard,
        *abs(standard),
        from_middle / np.sqrt(scale.variance),
        from_middle / np.sqrt(pooled),
        quantiles,
        (scores - references.totals(scores).sum(0) / count) / scale.spread,
    ]
    return signals, [
        (means[1] - means[0]) / np.sqrt(pooled),
        centre,
        np.log(pooled / scale.variance),
    ]
