"""How a study chose its members, and which runs may therefore serve as a target's references.

A reference, or shadow, model is another run on the same examples. Unless the memberships are
independent, the other runs' members give the target's away. An attack that saw how many references
trained on an example would then find a leak in pure noise.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.stats import poisson

DEVIATIONS = 4
"""The tests of the masks reject at this many standard deviations."""
SCORE_QUANTILES, ASSOCIATION_DEVIATIONS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99), 3
BALANCING_ROUNDS = 30


class Design(StrEnum):
    """How the memberships of different runs depend on each other."""

    INDEPENDENT = "independent"
    COMPLEMENTARY = "complementary"
    """Each run has a twin, which trained on what it left out."""
    BALANCED = "balanced"
    """Every example is in the same number of runs."""
    DEPENDENT = "dependent"
    """The runs depend on each other in some other way, as in a part of a balanced study."""
    UNEQUAL = "unequal"
    """Examples with some scores, such as the hard ones, were more likely to be members."""


def are_pairs(members: np.ndarray) -> bool:
    """Whether every run trained on exactly one of the examples 2i and 2i + 1."""
    return members.shape[1] % 2 == 0 and bool((members[:, ::2] != members[:, 1::2]).all())


def coins_of(members: np.ndarray) -> np.ndarray:
    """The random bits behind the members: one for each pair, or else for each example."""
    return members[:, 1::2] if are_pairs(members) else members


def dispersion(counts: np.ndarray, trials: int) -> float:
    """How far the variance of counts is above that of binomial ones, in standard deviations.

    By the Wilson-Hilferty approximation, the cube root of the ratio of the two variances is normal
    about 1, with the variance 2 / (9 x the degrees of freedom).
    """
    share = counts.mean() / trials
    if not np.ptp(counts):
        return 0.0 if len(counts) < DEVIATIONS else -np.inf
    ratio = counts.var(ddof=1) / (trials * share * (1 - share))
    return float((np.cbrt(ratio) - 1) / np.sqrt(2 / (9 * (len(counts) - 1))))


def _are_binomial(counts: np.ndarray, trials: int) -> bool:
    """Whether counts vary as binomial ones do, and are 0 or `trials` as often, by Poisson's law."""
    share, extreme = counts.mean() / trials, np.isin(counts, (0, trials)).sum()
    expected = len(counts) * (share**trials + (1 - share) ** trials)
    tail = min(poisson.cdf(extreme, expected), poisson.sf(extreme - 1, expected))
    return bool(tail > 1e-4 and abs(dispersion(counts, trials)) < DEVIATIONS)


def have_unequal_rates(members: np.ndarray) -> bool:
    """Whether some runs trained on more examples than others, beyond chance."""
    return dispersion(members.sum(1), members.shape[1]) > DEVIATIONS


def families(members: np.ndarray) -> np.ndarray:
    """A number for each run, the same for runs whose members are equal or complementary."""
    seen: dict[bytes, int] = {}
    keys = np.packbits(members ^ members[:, :1], axis=1)
    return np.array([seen.setdefault(key.tobytes(), len(seen)) for key in keys])


def design_of(members: np.ndarray) -> Design:
    """The design that explains the Boolean array `members`, which is (run, example)."""
    counts = coins_of(members).sum(0)
    if _are_binomial(counts, len(members)) and not have_unequal_rates(members):
        return Design.INDEPENDENT
    if 2 * (families(members).max() + 1) <= len(members) + 1:
        return Design.COMPLEMENTARY
    return Design.DEPENDENT if np.ptp(counts) else Design.BALANCED


def rates_follow_scores(members: np.ndarray, scores: np.ndarray) -> bool:
    """Whether an example's score in one run predicts its membership in the other runs.

    With one rate of membership it cannot, whatever the learner leaks. The test is of the covariance
    with the scores' being below each of some quantiles, clustered by example.
    """
    others = members.sum(0) - (len(members) - 1) * members.mean()
    for edge in np.quantile(scores, SCORE_QUANTILES):
        below = scores <= edge
        total = below.sum(0) - below.mean() * len(members)
        of_members = (below & members).sum(0) - below.mean() * members.sum(0)
        terms = total * others - of_members
        if terms.sum() ** 2 > ASSOCIATION_DEVIATIONS**2 * (terms @ terms) > 0:
            return True
    return False


def balancing_weights(members: np.ndarray, design: Design) -> np.ndarray:
    """A weight for each (run, example), under which no example or run has more members than not.

    Without them, an attack would gain from telling which examples or runs have more members. They
    are overlap weights (Li, Morgan and Zaslavsky 2018), raked over examples and runs in turn.
    """
    axes = [1, 0] * BALANCING_ROUNDS if have_unequal_rates(members) else []
    if design in (Design.DEPENDENT, Design.UNEQUAL):
        axes.append(0)
    weights = np.broadcast_to(np.float32(1), members.shape)
    for axis in axes:
        total = weights.sum(axis, keepdims=True)
        share = weights.sum(axis, where=members, keepdims=True) / np.maximum(total, 1e-30)
        weights = weights * 2 * np.where(members, 1 - share, share).clip(0)
    return weights


@dataclass(frozen=True)
class References:
    """The references of each run as the target, among the other runs.

    Arrays are (run, example), with the runs sorted by family. On each side, out and in, a target
    keeps some of the runs before its family and some of those after it. So its sums are two running
    sums, and its own score is never added and taken away again.
    """

    members: np.ndarray
    family: np.ndarray
    """(run,): the numbers from `families`, in rising order."""
    design: Design

    @cached_property
    def _sides(self) -> np.ndarray:
        """(2, run, example): the runs that held an example out, and those that trained on it."""
        return np.stack([~self.members, self.members])

    @cached_property
    def _kept(self) -> tuple[np.ndarray, np.ndarray]:
        """How many of each side's first runs, and of its last, each target keeps.

        Unless the design is independent, the numbers kept must not depend on the target's side.
        """
        so_far = np.pad(self._sides.cumsum(1), [(0, 0), (1, 0), (0, 0)])
        start, end = (self.family.searchsorted(self.family + later) for later in (0, 1))
        before, total = so_far[:, start], so_far[:, -1:]
        wanted = before + total - so_far[:, end]
        if self.design not in (Design.INDEPENDENT, Design.COMPLEMENTARY):
            wanted = np.clip(total - 1, 0, wanted)
        first = np.minimum(before, wanted)
        return first, wanted - first

    @cached_property
    def counts(self) -> np.ndarray:
        """(2, run, example): the number of references on each side."""
        return np.add(*self._kept)

    @cached_property
    def _places(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """From the front and from the back: each side's runs in order, and how many are kept."""
        forwards, backwards = (
            (~sides).argsort(1, kind="stable") for sides in (self._sides, self._sides[:, ::-1])
        )
        return [*zip((forwards, len(self.members) - 1 - backwards), self._kept, strict=True)]

    def totals(self, values: np.ndarray, add: np.ufunc = np.add) -> np.ndarray:
        """(2, run, example): the values of each side's references, added up."""
        parts, nothing = [], np.full((2, 1, values.shape[1]), add.identity, float)
        for order, kept in self._places:
            ordered = np.concatenate([nothing, np.take_along_axis(values[None], order, 1)], axis=1)
            parts.append(np.take_along_axis(add.accumulate(ordered, 1), kept, 1))
        return add(*parts)

    def of(self, target: int) -> np.ndarray:
        """Boolean (2, run, example): whether a run is a reference of `target` on each side."""
        place, (first, last) = self._sides.cumsum(1), (k[:, target, None] for k in self._kept)
        return self._sides & ((place <= first) | (place > place[:, -1:] - last))


@dataclass(frozen=True)
class FixedReferences:
    """The first runs, as the references of every later one. The methods are `References`'."""

    members: np.ndarray
    """(reference, example): the members of the references alone."""
    left_out: int | None = None
    """Which reference of each side is not used, counted round from 0."""

    @cached_property
    def _sides(self) -> np.ndarray:
        sides = np.stack([~self.members, self.members])
        if self.left_out is None:
            return sides
        place = sides.cumsum(1)
        return sides & (place != 1 + self.left_out % np.maximum(place[:, -1:], 1))

    @property
    def counts(self) -> np.ndarray:
        return self._sides.sum(1, keepdims=True)

    def totals(self, values: np.ndarray, add: np.ufunc = np.add) -> np.ndarray:
        own = np.where(self._sides, values[: len(self.members)], add.identity)
        return add.reduce(own, axis=1, keepdims=True)

    def of(self, target: int) -> np.ndarray:
        return self._sides


AnyReferences = References | FixedReferences
