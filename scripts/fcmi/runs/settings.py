"""The records that describe runs: what decides them, where they train, and how they are stored."""

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Literal

from fcmi.data.pool import Label
from fcmi.data.settings import Data
from fcmi.losses import AnyLoss, LossSettings, Output
from fcmi.records import Count, Limits, Record, added
from fcmi.runs.description import Description
from fcmi.runs.userfiles import UserFiles
from fcmi.training.kinds import AnyLearner
from fcmi.training.kinds.base import Corrections, LearnerSettings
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

    def described(
        self,
        learner: LearnerSettings,
        n: int,
        code: str,
        labels: Sequence[Label],
        data: Data | None = None,
    ) -> Description:
        protocol = {f.name: self.plain()[f.name] for f in fields(ProtocolSettings)}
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
            sgld=learner.sgld_attributes(n),
        )


class Training(Record):
    """Everything that decides a run's outputs, beside n and the run's position.

    Its digest is the runs' key, so these fields keep their names for ever.
    """

    draw: str
    """The key of the supersamples and masks."""
    learner: AnyLearner
    output: Output
    seed: int
    seeding: SeedingMode
    code: str
    """From `fcmi.runs.keys.code_key`."""
    corrections: Corrections = added(default=Corrections())
    array_first: bool = added(default=False)


class BlockSettings(Record):
    training: Training
    user_files: str
    """Their fingerprint when the jobs were planned."""
    labels_to_inspect: tuple[Label, ...] | None = None
    """The pool's labels, if the planner could only guess the learner's corrections."""


class Placement(Record):
    """Where runs are trained. It is no part of their key."""

    device: Device = "auto"
    jobs_per_gpu: Count = 2
    cuda_graphs: bool = False
    requeue: bool = False
    """Whether this is a SLURM job of its own, which may requeue itself near its time limit."""
