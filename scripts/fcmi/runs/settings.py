"""The records that describe runs: what decides them, where they train, and how they are stored."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from fcmi.data.pool import Label
from fcmi.data.settings import Data
from fcmi.files import digest
from fcmi.losses import AnyLoss, LossSettings
from fcmi.outputs import OUTPUTS, OutputName
from fcmi.records import Count, Limits, Record, added
from fcmi.runs.description import Description
from fcmi.runs.keys import with_weights_key
from fcmi.runs.userfiles import UserFiles
from fcmi.training.kinds import AnyLearner
from fcmi.training.kinds.base import LearnerSettings
from fcmi.training.options import TrainerOptions
from fcmi.training.repairs import Repairs
from fcmi.training.seeding import SeedingMode

Masks = Annotated[int, Limits(ge=2, le=10_000)]
SupersampleCount = Annotated[int, Limits(ge=1, le=1000)]
Seed = Annotated[int, Limits(ge=0)]
Device = Literal["auto", "cpu", "cuda"]


class ProtocolSettings(Record):
    """What an experiment and `fcmi.measure` have in common."""

    masks: Masks = 30
    seed: Seed = 0
    seeding: SeedingMode = "per_run"
    loss: AnyLoss = LossSettings()
    scores: bool = added(default=False)

    def training(
        self, learner: LearnerSettings, draw: str, code: str, repairs: Repairs
    ) -> "Training":
        return Training(
            draw=draw,
            learner=with_weights_key(learner),
            output=self.loss.returns.name,
            seed=self.seed,
            seeding=self.seeding,
            code=code,
            corrections=repairs,
        ).scored(self.scores)

    def described(
        self,
        learner: LearnerSettings,
        n: int,
        code: str,
        labels: Sequence[Label],
        data: Data | None = None,
    ) -> Description:
        protocol = {
            k: v for k, v in self.plain().items() if k in ProtocolSettings.__dataclass_fields__
        }
        source = {"data": data.plain()} if data else {}
        return Description(
            settings=json.dumps(source | {"learner": learner.plain()} | protocol),
            code=code,
            masks=self.masks,
            seed=self.seed,
            loss=self.loss,
            labels=tuple(labels),
            loss_code=UserFiles.of_code(self.loss.function).fingerprint
            if self.loss.function
            else None,
            epochs=tuple(learner.predicted_epochs() or ()),
            sgld=learner.sgld_attributes(n) if isinstance(learner, TrainerOptions) else {},
            scores=self.scores,
        )


class Training(Record):
    """Everything that decides a run's outputs, beside n and the run's position.

    Its digest is the runs' key, so these fields keep their names for ever.
    """

    draw: str
    """The key of the supersamples and masks."""
    learner: AnyLearner
    output: OutputName
    seed: int
    seeding: SeedingMode
    code: str
    """From `fcmi.runs.keys.code_key`."""
    corrections: Repairs = added(default=Repairs())
    array_first: bool = added(default=False)
    scores: bool = added(default=False)
    """Whether the runs hold scores beside their outputs. Set it through `scored`."""

    @property
    def key(self) -> str:
        return digest(self.plain())

    def scored(self, scores: bool) -> "Training":
        """Runs hold scores of their own only where their outputs do not give them."""
        output = OUTPUTS[self.output]
        suffice = not output.has_classes or (output.per_class and not self.learner.has_logits)
        return replace(self, scores=scores and not suffice)

    def siblings(self) -> list["Training"]:
        """The same training with other things kept, whose runs may hold all that this needs."""
        output, others = OUTPUTS[self.output], [self.scored(True)]
        if output.per_class or (output.has_classes and self.learner.predicts_likeliest):
            others += [replace(self, output="probabilities").scored(s) for s in (True, False)]
        return [*{other.key: other for other in others if other.key != self.key}.values()]


class BlockSettings(Record):
    training: Training
    user_files: str
    """Their fingerprint when the jobs were planned."""
    labels: tuple[Label, ...] = ()
    """The pool's."""
    is_inspected: bool = True
    """False if the planner could only guess the learner's repairs."""


class Placement(Record):
    """Where runs are trained. It is no part of their key."""

    device: Device = "auto"
    jobs_per_gpu: Count = 2
    cuda_graphs: bool = False
    requeue: bool = False
    """Whether this is a SLURM job of its own, which may requeue itself near its time limit."""
