"""The plan: a checked config, and the look-ups that the rules make in it."""

from pathlib import Path

from fcmi.errors import FcmiError, about
from fcmi.estimation.formulas import QUANTITIES
from fcmi.records import Json
from fcmi.runs.sources import UserCode
from fcmi.workflow import paths
from fcmi.workflow.cache import Findings
from fcmi.workflow.config import StoredExperiment
from fcmi.workflow.figures import plan_figures, published_curves, theory_figures
from fcmi.workflow.loading import load_config, read_preset
from fcmi.workflow.points import Point, TrainedPoint, points_of, trained
from fcmi.workflow.stored import stored_points
from fcmi.workflow.variants import Variant


class Plan:
    """The points of each experiment and the figures, with each variant found by its keys."""

    def __init__(self, folder: Path, given: Json, findings: Findings | None = None) -> None:
        """`folder` holds the presets, and `given` is the user's config."""
        self.config = load_config(folder, given)
        self.findings = findings or Findings()
        self.points = {
            name: stored_points(name, experiment, self.findings)
            if isinstance(experiment, StoredExperiment)
            else points_of(name, experiment, self.config.precision, self.findings)
            for name, experiment in self.config.experiments.items()
        }
        self.figures = plan_figures(self.config, self.points, folder, self.findings)
        with about("data_dir"):
            self.config.location.folder.is_dir()  # Fails on a name that no folder can have.
        if taken := self.config.bounds.keys() & {*QUANTITIES, "corrected", "floor"}:
            raise FcmiError(f"bounds.{min(taken)}: this name is taken")
        with about("bounds"):
            UserCode.of_functions(self.config.bounds.values())
        self.theory = theory_figures(folder)
        self.published = {
            name: [*self.figures[name].curves, *curves]  # So the figure's own estimates may serve.
            for name, curves in sorted(published_curves(folder).items())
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
        self._by_key: dict[str | None, Variant] = {}
        for variant in reversed(self.variants):
            keys = (variant.pool.key, variant.training.draw, variant.weights_key, variant.run_key)
            self._by_key |= dict.fromkeys(keys, variant)
            if variant.embedding:
                embedded = (variant.noiseless.pool.key, variant.model_key, variant.features_key)
                self._by_key |= dict.fromkeys(embedded, variant.noiseless)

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

    def _figures_on(self, *data: str) -> list[str]:
        """The figures on some built-in data, whose name begins the names of its experiments."""
        return [name for name, f in self.figures.items() if f.figure.experiment[0].startswith(data)]

    @property
    def reproduced_files(self) -> dict[str, str]:
        """What git keeps in results/reproduction, each with the file that it is a copy of."""
        names = self._figures_on("mnist", "gauss")
        files = [f"{name}.{kind}" for name in names for kind in ("csv", "png", "provenance.json")]
        files += [
            f"comparison/{name}.{kind}"
            for name in names
            if name in self.published
            for kind in ("csv", "png")
        ]
        stores = [
            p.store
            for name in self._figures_on("mnist")
            for p in trained(self.figures[name].points)
        ]
        return {file: f"figures/{file}" for file in files} | {
            Path(store).relative_to(paths.RESULTS).as_posix(): store for store in stores
        }

    def variant(self, key: str) -> Variant:
        """An experiment that uses the pool, draw, weights or runs with this key."""
        if key not in self._by_key:
            raise FcmiError(
                f"no experiment has the key {key}: did its settings, data or code change?"
            )
        return self._by_key[key]

    def point(self, experiment: str, name: str) -> Point:
        points = {point.name: point for point in self.points[experiment]}
        if name not in points:
            raise FcmiError(f"experiments.{experiment}.n gives {', '.join(points)}, but not {name}")
        return points[name]
