"""The plan: a checked config, and the look-ups that the rules make in it."""

from functools import cached_property, partial
from pathlib import Path

from fcmi.base.errors import FcmiError, about
from fcmi.base.files import users_path
from fcmi.base.records import Json
from fcmi.estimation.formulas import QUANTITIES
from fcmi.runs.sources import UserCode
from fcmi.workflow import paths
from fcmi.workflow.plan import figures
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.config import StoredExperiment
from fcmi.workflow.plan.detached import DetachedPoint, detached
from fcmi.workflow.plan.figure_checks import check_style
from fcmi.workflow.plan.figures import PlannedFigure, TheoryFigure
from fcmi.workflow.plan.loading import load_config, read_preset
from fcmi.workflow.plan.points import Point, TrainedPoint, checked_points, points_of, trained
from fcmi.workflow.plan.stored import stored_points
from fcmi.workflow.plan.variants import Variant


class Plan:
    """The points of each experiment and the figures, with each variant found by its keys."""

    def __init__(self, folder: Path, given: Json, plan_cache: PlanCache | None = None) -> None:
        """`folder` holds the presets, and `given` is the user's config."""
        self.config = load_config(folder, given)
        self.plan_cache = plan_cache or PlanCache()
        self.points = {name: self._points_of(name) for name in self.config.experiments}
        self.figures = figures.plan_figures(self.config, self.points, folder, self.plan_cache)
        check_style(self.config.style, self.plan_cache)
        with about("data_dir"):
            self.config.location.folder.is_dir()  # Fails on a name that no folder can have.
        if taken := self.config.bounds.keys() & {*QUANTITIES, "corrected", "floor", "measure"}:
            raise FcmiError(f"bounds.{min(taken)}: this name is taken")
        with about("bounds"):
            UserCode.of_functions(self.config.bounds.values())
        self.theory = figures.theory_figures(folder)
        self.published = {
            name: [*self.figures[name].curves, *curves]  # So the figure's own estimates may serve.
            for name, curves in sorted(figures.published_curves(folder).items())
            if name in self.figures
        }
        self.requests = {
            request.key: request
            for name, figure in self.figures.items()
            for curves in (figure.curves, self.published.get(name, ()))
            for request in figure.requests(curves)
        }
        self.built_in = set(read_preset(folder, "paper")["experiments"])
        self.keys_with_built_in_loss = {
            variant.run_key for variant in self.variants if not variant.settings.loss.function
        }
        self._by_name: dict[tuple[str, str | int], Point] = {
            (p.experiment, p.name): p for each in self.points.values() for p in each
        }
        self._by_folder: dict[str, list[TrainedPoint]] = {}
        for point in self.trained_points:
            self._by_folder.setdefault(point.run_folder, []).append(point)
            self._by_name[point.variant.label, point.n] = point
        self._by_key: dict[str | None, Variant] = {}
        for variant in reversed(self.variants):
            keys = (variant.pool_key, variant.training.draw, variant.weights_key, variant.masks_key)
            self._by_key |= dict.fromkeys(keys, variant)
            if variant.embedding:
                embedded = (variant.noiseless.pool_key, variant.model_key, variant.features_key)
                self._by_key |= dict.fromkeys(embedded, variant.noiseless)

    def _points_of(self, name: str) -> list[Point]:
        if isinstance(experiment := self.config.experiments[name], StoredExperiment):
            return stored_points(name, experiment, self.plan_cache)
        points = points_of(name, experiment, self.config.precision, self.plan_cache)
        return detached(points) or checked_points(points)

    @property
    def notices(self) -> list[str]:
        """A sentence for each experiment that cannot be trained here."""
        return [
            f"{name}: {first.absent} is absent, so its stores are used as they are"
            for name, (first, *_) in self.points.items()
            if isinstance(first, DetachedPoint)
        ]

    @property
    def trained_points(self) -> list[TrainedPoint]:
        return trained(point for points in self.points.values() for point in points)

    @property
    def trained_experiments(self) -> list[str]:
        return [name for name, points in self.points.items() if trained(points)]

    @property
    def variants(self) -> list[Variant]:
        return list({id(point.variant): point.variant for point in self.trained_points}.values())

    @property
    def all_figures(self) -> list[str]:
        return [*self.figures, *self.theory]

    @property
    def trade_offs(self) -> list[str]:
        return [name for name, planned in self.figures.items() if planned.figure.trade_off]

    @property
    def offline_figures(self) -> list[str]:
        location = self.config.location
        at_hand = [name for name, f in self.figures.items() if not f.needs_download(location)]
        return [*at_hand, *self.theory]

    @property
    def compared_figures(self) -> list[str]:
        """The figures that have published values and need no download."""
        offline = self.offline_figures
        return [name for name in self.published if name in offline]

    @property
    def stored_figures(self) -> list[str]:
        return [
            name
            for name, planned in self.figures.items()
            if all(Path(point.store).exists() for point in planned.points)
        ]

    @property
    def reproduced_files(self) -> dict[str, str]:
        """What git keeps in results/reproduction, each with the file that it is a copy of."""
        if self.config.preset != "paper":
            raise FcmiError("the reproduction needs --configfile config/reproduction.yaml")
        files = []
        for name, planned in self.figures.items():
            if (experiment := planned.figure.experiment[0]).startswith(("mnist", "gauss")):
                files += [f"figures/{name}.{kind}" for kind in ("csv", "png", "provenance.json")]
                kinds = ("csv", "png") if name in self.published else ()
                files += [f"figures/comparison/{name}.{kind}" for kind in kinds]
                files += [f"figures/{name}.tracking.csv"] * (planned.figure.x == "gap")
                stores = [point.store for point in trained(planned.points)]
                files += stores if experiment.startswith("mnist") else []
        return {file.partition("/")[2]: file for file in files}

    def variant(self, key: str) -> Variant:
        """An experiment that uses the pool, supersamples, masks or weights with this key."""
        if key not in self._by_key:
            raise FcmiError(
                f"no experiment has the key {key}: did its settings, data or code change?"
            )
        return self._by_key[key]

    def point(self, experiment: str, name: str | int) -> Point:
        """By its experiment and its name, or by the label of its variant and its n."""
        if (experiment, name) not in self._by_name:
            names = ", ".join(point.name for point in self.points.get(experiment, ())) or "nothing"
            raise FcmiError(f"experiments.{experiment}.n gives {names}, but not {name}")
        return self._by_name[experiment, name]

    def sharing(self, point: TrainedPoint) -> list[TrainedPoint]:
        """All the points whose runs lie in the same folder, this one among them."""
        return self._by_folder[point.run_folder]

    def markers(self, point: TrainedPoint) -> list[str]:
        """The outputs of its training jobs. Runs that points share are trained for the first."""
        sharing = reversed(self.sharing(point))
        first = {block: other.variant.label for other in sharing for block in other.blocks()}
        marker = partial(paths.MARKER.format, n=point.n)
        return [marker(experiment=first[s, r], supersamples=s, runs=r) for s, r in point.blocks()]

    def figure(self, name: str) -> PlannedFigure | TheoryFigure:
        return self.theory.get(name) or self.figures[name]

    def style_files(self, figure: str | None = None) -> list[str]:
        """The Matplotlib style files of a figure, in rising order of priority."""
        own = self.figures[figure].figure.style if figure in self.figures else None
        return [str(users_path(file)) for file in (self.config.style, own) if file]

    def curves(self, key: str) -> paths.Curves:
        if key not in self.requests:
            raise FcmiError(f"no figure has curves with the key {key}")
        return self.requests[key]

    def points_of_curves(self, key: str) -> list[Point]:
        return [self.point(self.curves(key).experiment, name) for name in self.curves(key).points]

    @property
    def data_files(self) -> set[Path]:
        return {Path(file).resolve() for variant in self.variants for file in variant.data_files}

    @cached_property
    def given_stores(self) -> set[Path]:
        points = (point for each in self.points.values() for point in each)
        return {Path(p.store).resolve() for p in points if not isinstance(p, TrainedPoint)}
