"""The kinds of learner. Each is declared in one settings record and selected by one config key.

The planner imports every record, so a record's file imports torch or scikit-learn only within
functions. `base` holds the interface that a kind implements, and `runner` calls it.
"""

from pkgutil import resolve_name
from typing import Annotated

from fcmi.base.records import OneOf
from fcmi.learners.base import LearnerSettings

RECORDS = (
    "torch:NetworkSettings",
    "torch:ModuleSettings",
    "estimator:EstimatorSettings",
    "function:FunctionSettings",
    "linear:LinearSettings",
)
KINDS: dict[str, type[LearnerSettings]] = {
    kind.key: kind for kind in (resolve_name(f"{__name__}.{record}") for record in RECORDS)
}
LEARNER_KINDS = OneOf(KINDS)
AnyLearner = Annotated[LearnerSettings, LEARNER_KINDS]
