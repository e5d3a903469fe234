"""The keys of pools, draws, weights and runs. Each is a digest of all that decides the content.

The library's own code enters as declared revisions, so it can be edited freely. With every revision
at 1, these are the keys of fcmi 1.0, which users' finished runs lie under: never change the layout.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fcmi.data.builtin import BUILT_IN
from fcmi.data.settings import BuiltInData, Data, Embedding, GaussianData
from fcmi.files import digest
from fcmi.pretrained.weights import Weights
from fcmi.revisions import raised
from fcmi.runs.legacy.keys import FIRST_REVISION
from fcmi.training.kinds.base import LearnerSettings


def built_in_key(data: BuiltInData, classes: Sequence[str], noise_seed: int | None) -> str:
    settings = [data.name, classes, data.label_noise, noise_seed, FIRST_REVISION["selection"]]
    return digest([*settings, *raised(*_parts(data))])


def gaussian_key(data: GaussianData) -> str:
    revisions = raised(*_parts(data))
    return digest([data.plain(), *revisions] if revisions else data.plain())


def draw_key(pool_key: str, seed: int) -> str:
    return digest([pool_key, seed, FIRST_REVISION["draws"], *raised("draws")])


def weights_key(weights: Weights) -> str:
    return digest([weights.network, weights.identity(), *raised("weights")])


def with_weights_key(learner: LearnerSettings) -> LearnerSettings:
    """A run's key knows its weights by their content, not by their path."""
    weights = learner.pretrained()
    changes: Any = {"weights": weights_key(weights)} if weights else {}
    return replace(learner, **changes)


def features_key(pool_key: str, embedding: Embedding) -> str:
    return digest([pool_key, embedding.plain(), *raised("embedding")])


def code_key(learner: LearnerSettings, own: Sequence[str | None], data: Data | None = None) -> str:
    """Of all the code behind some runs: the library's revisions, and the user's `own` files."""
    revisions = raised("draws", "seeding", "runner", *_parts(data))
    if learner.revision > 1:
        revisions.append(f"{learner.key} {learner.revision}")
    return digest([FIRST_REVISION.get(learner.key, learner.key), own, *revisions])


def _parts(data: Data | None) -> list[str]:
    """Those that make this data. A user's own is keyed by what was read, which covers them."""
    if isinstance(data, BuiltInData):
        return [BUILT_IN[data.name].reader, "selection"]
    return ["gaussian"] if isinstance(data, GaussianData) else []
