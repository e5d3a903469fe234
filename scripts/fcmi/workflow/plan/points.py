"""A point is an experiment at one n and one value of each sweep: one store, and the runs in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import ceil, prod
from pathlib import Path

from fcmi.base.errors import FcmiError, about
from fcmi.base.outputs import ROW_LOSSES
from fcmi.base.records import Json
from fcmi.base.validation import validated
from fcmi.learners.base import Cost
from fcmi.losses import loss_label
from fcmi.pretrained.embedding import check_embeddable
from fcmi.runs.files import Position
from fcmi.runs.replay import next_to_replay, stored_runs
from fcmi.runs.settings import Description, check_store_size
from fcmi.sweeps import WHOLE, Choice, filled_in, grid
from fcmi.workflow import paths
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.config import Experiment
from fcmi.workflow.plan.loading import with_precision
from fcmi.workflow.plan.variants import Variant

MOST_JOBS = 100_000
MOST_VARIANTS = 1000
INSTANT_SUPERSAMPLES_PER_JOB = 5
MASKS_PER_FILE = 30


@dataclass(frozen=True, eq=False)
class Point:
    """A store as its tables and figures see it, whether it is trained here or given."""

    experiment: str
    swept: tuple[Choice, ...]
    store: str
    n: int
    supersamples: int
    masks: int
    settings: Json
    """Its data, learner, loss and seeding, as a user would write them."""
    loss_label: str
    is_bounded: bool
    """Whether its loss has a known range, which the bounds need."""
    has_classes: bool
    has_scores: bool
    may_have_epochs: bool

    @property
    def name(self) -> str:
        return _name(self.n, self.swept)

    @property
    def position(self) -> dict[str, float | str]:
        """The columns that lead this point's rows in a table."""
        return {"n": self.n} | {choice.setting: choice.cell for choice in self.swept}

    @property
    def title(self) -> str:
        return ", ".join([self.experiment, *(f"{k} = {v}" for k, v in self.position.items())])

    @property
    def pool_files(self) -> list[str]:
        return []

    @property
    def bounded_store(self) -> str:
        """Its store, for a job that estimates bounds."""
        if not self.is_bounded:
            raise FcmiError(
                f"the loss of {self.experiment} has no `range` or `scale`, which the bounds need"
            )
        return self.store

    @property
    def scored_store(self) -> str:
        """Its store, for a job that audits it."""
        if self.has_classes and not self.has_scores:
            raise FcmiError(
                f"the audit of {self.experiment} needs `scores: true`, as an attack on predicted "
                "classes finds far less than there is. For that attack, run fcmi audit "
                f"{self.store} --signal loss"
            )
        return self.store


def _name(n: int, swept: tuple[Choice, ...]) -> str:
    return f"n{n}" + "".join(f".v{choice.index}" for choice in swept)


@dataclass(frozen=True, eq=False)
class TrainedPoint(Point):
    """A point whose runs the workflow trains."""

    variant: Variant

    @classmethod
    def of(cls, variant: Variant, n: int, supersamples: int) -> "TrainedPoint":
        settings, loss = variant.settings, variant.settings.loss
        return cls(
            experiment=variant.name,
            swept=variant.swept,
            store=paths.STORE.format(experiment=variant.name, point=_name(n, variant.swept)),
            n=n,
            supersamples=supersamples,
            masks=settings.masks,
            settings=settings.plain(),
            loss_label=loss_label(loss.plain()),
            is_bounded=loss.is_bounded,
            has_classes=loss.returns.has_classes,
            has_scores=settings.scores or loss.returns is ROW_LOSSES,
            may_have_epochs=settings.learner.may_have_epochs(),
            variant=variant,
        )

    @property
    def pool_files(self) -> list[str]:
        return self.variant.pool_files()

    @cached_property
    def description(self) -> Description:
        settings = self.variant.settings
        described = settings.described(
            settings.learner,
            self.n,
            self.variant.training.code,
            self.variant.pool.labels,
            settings.data,
            measures=self.variant.training.measures,
        )
        pool = self.variant.pool
        return replace(
            described,
            reading=pool.reading,
            pool_size=pool.size,
            column_checksums=pool.column_checksums,
        )

    def cost(self, gpu: bool) -> Cost:
        """A guess at what one run takes."""
        return self._costs[gpu]

    @cached_property
    def _costs(self) -> list[Cost]:
        learner, problem = self.variant.settings.learner, self.variant.problem
        return [learner.cost(problem, self.n, gpu) for gpu in (False, True)]

    @cached_property
    def _supersample_blocks(self) -> list[str]:
        """Each supersample has jobs of its own, unless its runs take no time."""
        is_instant = self.cost(gpu=False).is_instant and not self.variant.pool.grouped
        usual = INSTANT_SUPERSAMPLES_PER_JOB if is_instant else 1
        return paths.spans(self.supersamples, self.variant.settings.supersamples_per_job or usual)

    def blocks(self) -> Iterator[tuple[str, str]]:
        """The supersamples and the runs of each training job."""
        runs = paths.spans(self.masks, self.variant.settings.masks_per_job)
        return product(self._supersample_blocks, runs)

    def supersample_file(self, block: str) -> str:
        key = self.variant.training.draw
        return paths.SUPERSAMPLES.format(key=key, n=self.n, supersamples=block)

    def supersample_files(self) -> list[str]:
        return [*map(self.supersample_file, self._supersample_blocks)]

    def masks_file(self, supersamples: str, runs: str) -> str:
        """It serves several small jobs, and stays when the experiment gets more masks."""
        per_job = self.variant.settings.masks_per_job
        size = per_job * ceil(MASKS_PER_FILE / per_job)
        first, key = paths.span(runs).start // size * size, self.variant.masks_key
        last = first + size - 1 if per_job <= MASKS_PER_FILE else paths.span(runs)[-1]
        block = {"supersamples": supersamples, "runs": f"{first}-{last}"}
        return paths.MASKS.format(key=key, n=self.n, **block)

    @cached_property
    def _stored(self) -> tuple[set[Position], bool]:
        variant = self.variant
        is_embedded = bool(variant.embedding)
        return stored_runs(
            paths.ALL_RUNS, variant.training, self.n, variant.needs_form, is_embedded
        )

    @cached_property
    def block_to_replay(self) -> str | None:
        """The block of supersamples that holds the stored run whose turn it is."""
        ours = [at for at in self._stored[0] if at[0] < self.supersamples]
        turn = next_to_replay(Path(paths.TURNS.format(key=self.variant.run_key, n=self.n)), ours)
        return next(
            (b for b in self._supersample_blocks if turn and turn[0] in paths.span(b)), None
        )

    @cached_property
    def needs_replay(self) -> bool:
        """Whether new runs of the user's code are to join stored ones, or those are in doubt."""
        stored, is_in_doubt = self._stored
        lacks_some = not stored.issuperset(product(range(self.supersamples), range(self.masks)))
        is_joined = lacks_some and bool(self.variant.code.references)
        return bool(self.block_to_replay) and (is_in_doubt or is_joined)

    @property
    def subject(self) -> str:
        """The name under which jobs note what its learner has read."""
        return f"learners/{self.variant.label}/n{self.n}"

    @property
    def subject_of_loss(self) -> str:
        return f"losses/{self.variant.label}"

    @property
    def run_folder(self) -> str:
        return paths.RUN_FOLDER.format(key=self.variant.run_key, n=self.n)


def trained(points: Iterable[Point]) -> list[TrainedPoint]:
    return [point for point in points if isinstance(point, TrainedPoint)]


def points_of(
    name: str, experiment: Experiment, precision: str | None, plan_cache: PlanCache
) -> list[TrainedPoint]:
    """The experiment's points. Nothing is read for them until `checked_points`."""
    counts = experiment.supersamples * (len(experiment.n) // len(experiment.supersamples))
    points = [
        TrainedPoint.of(variant, n, count)
        for variant in _variants(name, experiment, precision, plan_cache)
        for n, count in sorted(zip(experiment.n, counts, strict=True))
    ]
    per_job = min(experiment.masks, experiment.masks_per_job)
    per_job *= experiment.supersamples_per_job or 1
    if sum(point.supersamples for point in points) * experiment.masks > MOST_JOBS * per_job:
        raise FcmiError(f"experiments.{name}: over {MOST_JOBS:,} jobs; raise masks_per_job")
    return points


def checked_points(points: list[TrainedPoint]) -> list[Point]:
    """The points, once their settings are checked against their data and their code."""
    for point in points:
        _check(point)
    return [*points]


def _variants(
    name: str, experiment: Experiment, precision: str | None, plan_cache: PlanCache
) -> Iterator[Variant]:
    if not (sweeps := experiment.sweep):
        yield Variant(name, experiment, plan_cache)
        return
    if prod(len(sweep.values) for sweep in sweeps) > MOST_VARIANTS:
        raise FcmiError(f"experiments.{name}.sweep: the grid has over {MOST_VARIANTS:,} points")
    unswept = replace(experiment, sweep=None).plain()
    for choices in grid(sweeps):
        with about(f"experiments.{name}.sweep.setting"):
            changed = filled_in(unswept, choices)
        changed["learner"] = with_precision(changed["learner"], precision)
        settings = validated(Experiment, changed, _where(name, choices))
        yield Variant(name, settings, plan_cache, choices)


def _where(name: str, choices: tuple[Choice, ...]) -> str:
    """An experiment's key in a message, with the name of any whole part that is swept."""
    parts = ", ".join(str(choice.label) for choice in choices if choice.setting in WHOLE)
    return f"experiments.{name}" + (f"[{parts}]" if parts else "")


def _check(point: TrainedPoint) -> None:
    variant, where = point.variant, _where(point.variant.name, point.variant.swept)
    with about(f"{where}.data"):
        pool = variant.pool
    with about(where):
        check_store_size(
            point.supersamples,
            variant.settings.masks,
            point.n,
            variant.settings.learner.predicted_epochs(),
        )
    if pool.size is not None and 2 * point.n > pool.size:
        needed = f"{2 * point.n} {'groups' if pool.grouped else 'examples'}"
        raise FcmiError(f"{where}.n: {point.n} pairs need {needed}, but the pool has {pool.size}")
    if variant.embedding:
        with about(f"{where}.data.embed"):
            check_embeddable(pool.shape, pool.container, pool.gaps)
            variant.features_key  # noqa: B018 - computing it checks a model's folder
    with about(f"{where}.learner"):
        variant.settings.learner.check(variant.problem)
        variant.run_key  # noqa: B018 - computing it checks the files that the learner names
    with about(f"{where}.loss"):
        variant.loss_code  # noqa: B018 - computing it checks the file that the loss names
