"""The jobs of one figure, and those that describe the whole workflow."""

import re
from importlib.metadata import version
from pathlib import Path

from fcmi.errors import FcmiError
from fcmi.files import digest
from fcmi.plotting.settings import Layout
from fcmi.records import as_json
from fcmi.workflow import paths
from fcmi.workflow.engine import Wildcards
from fcmi.workflow.jobs.provenance import Origin
from fcmi.workflow.jobs.requests import TradeOff
from fcmi.workflow.jobs.status import PlannedRuns, Status
from fcmi.workflow.planning import cost
from fcmi.workflow.planning.arrangement import varying
from fcmi.workflow.planning.figures import PlannedFigure
from fcmi.workflow.planning.plan import Plan
from fcmi.workflow.planning.points import Point


class FigureJobs:
    def __init__(self, plan: Plan, root: Path) -> None:
        self.plan, self.root = plan, root

    def planned(self, wildcards: Wildcards) -> PlannedFigure:
        return self.plan.figures[wildcards.figure]

    def table(self, wildcards: Wildcards) -> str:
        return self.planned(wildcards).table("bounds")

    def selection(self, wildcards: Wildcards) -> str:
        return self.planned(wildcards).selection.to_json()

    def labels(self, wildcards: Wildcards) -> list[str]:
        return [as_json(labels) for labels in self.planned(wildcards).arrangement.labels]

    def trade_off(self, wildcards: Wildcards) -> list[str]:
        """Empty for any other figure."""
        if wildcards.figure not in self.plan.trade_offs:
            return []
        planned = self.planned(wildcards)
        hue = planned.arrangement.hue
        written = tuple(name for name in varying(planned.points) if name not in hue)
        y = str(planned.figure.trade_off)
        return [TradeOff(y=y, hue="hue" if hue else None, label=written).to_json()]

    def points(self, wildcards: Wildcards) -> list[Point]:
        return [] if wildcards.figure in self.plan.theory else self.planned(wildcards).points

    def layout(self, wildcards: Wildcards) -> Layout:
        return (self.plan.theory.get(wildcards.figure) or self.planned(wildcards)).layout

    def caption(self, wildcards: Wildcards) -> str:
        """For the report, with punctuation escaped: reStructuredText would read it as markup."""
        layout = self.layout(wildcards)
        text = " ".join(f"{layout.title}. {layout.note} {layout.warning}".split())
        return re.sub(r"([^A-Za-z0-9 ])", r"\\\1", text)

    def origin(self, wildcards: Wildcards) -> str:
        theory = self.plan.theory.get(wildcards.figure)
        stages = ["merge_runs", "estimate_bounds", "select_series"]
        if wildcards.figure in self.plan.trade_offs:
            stages[1:] = ["summarise_store", "select_trade_off"]
        elif not theory and self.planned(wildcards).audits:
            stages.insert(2, "audit_store")
        elif theory:
            stages = ["compute_theory"]
        return Origin(
            figure=wildcards.figure,
            preset=self.plan.config.preset,
            reduced=not theory and self.planned(wildcards).reduced,
            declaration=theory.plain() if theory else self.planned(wildcards).declaration,
            code={stage: self.plan.code(f"{stage}.py") for stage in [*stages, "draw_figure"]},
            snakemake=version("snakemake"),
            runs=tuple(point.run_folder for point in self.points(wildcards)),
        ).to_json()

    def status(self, own_only: bool) -> str:
        """Guesses are for a GPU only if the config insists on one."""
        plan, gpu = self.plan, self.plan.config.device == "cuda"
        shown = [
            PlannedRuns(
                experiment=point.variant.name,
                point=point.name,
                folder=point.run_folder,
                supersamples=point.supersamples,
                masks=point.variant.settings.masks,
                seconds=cost.seconds_per_run(point.variant, point.n, gpu),
            )
            for point in plan.all_points
            if not (own_only and point.variant.name in plan.built_in)
        ]
        used = {point.run_folder for point in plan.all_points} | {
            paths.RUN_FOLDER.format(key=sibling.key, n=point.n)
            for point in plan.all_points
            for sibling in point.variant.training.siblings()  # Their runs may serve it.
        }
        return Status(shown=tuple(shown), used_folders=tuple(sorted(used))).to_json()

    def graph_target(self, wildcards: Wildcards) -> str:
        figure = wildcards.get("figure")
        return f"figures/{figure}.pdf" if figure else "all_figures"

    def workflow_fingerprint(self, wildcards: Wildcards) -> str:
        """Changes with the rules, or with the files that the figures call for."""
        rules = [path.read_text() for path in sorted((self.root / "rules").glob("*.smk"))]
        return digest([rules, self.plan.all_figures, [p.run_files() for p in self.plan.all_points]])

    def reproduced_file(self, wildcards: Wildcards) -> str:
        if self.plan.config.preset != "paper":
            raise FcmiError("the reproduction needs --configfile config/reproduction.yaml")
        return self.plan.reproduced_files.get(wildcards.file, f"figures/{wildcards.file}")
