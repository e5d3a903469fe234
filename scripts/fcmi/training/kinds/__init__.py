"""The kinds of learner, each declared in one record and selected by one config key.

The planner imports every record, so a record imports torch or scikit-learn only in `build`.
"""

from pkgutil import resolve_name
from typing import Annotated

from fcmi.records import OneOf
from fcmi.training.kinds.base import LearnerSettings

RECORDS = (
    "neural:NetworkSettings",
    "neural:ModuleSettings",
    "estimator:EstimatorSettings",
    "function:FunctionSettings",
    "linear:LinearSettings",
)
KINDS: dict[str, type[LearnerSettings]] = {
    kind.key: kind for kind in (resolve_name(f"{__name__}.{record}") for record in RECORDS)
}
LEARNER_KINDS = OneOf(KINDS)
AnyLearner = Annotated[LearnerSettings, LEARNER_KINDS]
