"""The jobs whose outputs lie under a key: pools, weights, draws and runs."""

import os
from dataclasses import replace

from fcmi.data.settings import GaussianData
from fcmi.runs.settings import BlockSettings
from fcmi.workflow import paths
from fcmi.workflow.engine import Wildcards
from fcmi.workflow.jobs.entry import span
from fcmi.workflow.planning import cost
from fcmi.workflow.planning.plan import Plan
from fcmi.workflow.planning.points import Variant
from fcmi.workflow.planning.pools import pool_settings


class KeyedJobs:
    def __init__(self, plan: Plan, is_cluster_job: bool) -> None:
        self.plan, self.is_cluster_job = plan, is_cluster_job

    def variant(self, wildcards: Wildcards) -> Variant:
        return self.plan.variant(wildcards.key)

    def location(self, wildcards: Wildcards) -> str:
        return self.plan.config.location.to_json()

    def pool_settings(self, wildcards: Wildcards) -> str:
        variant = self.variant(wildcards)
        data, seed = variant.source, variant.settings.seed
        assert not isinstance(data, GaussianData)
        settings = pool_settings(data, variant.settings.loss.returns, seed)
        return replace(settings, checksum=variant.pool.checksum).to_json()

    def pool_files(self, wildcards: Wildcards) -> list[str]:
        return self.variant(wildcards).pool_files()

    def features_files(self, wildcards: Wildcards) -> list[str]:
        return self.variant(wildcards).features_files()

    def model_folder(self, wildcards: Wildcards) -> str:
        return paths.MODEL.format(key=self.variant(wildcards).model_key)

    def embedding(self, wildcards: Wildcards) -> str:
        embedding = self.variant(wildcards).embedding
        assert embedding
        return embedding.to_json()

    def may_use_gpu(self, wildcards: Wildcards) -> bool:
        return self.plan.config.device != "cpu"

    def embedding_minutes(self, wildcards: Wildcards) -> int:
        return cost.embedding_minutes(self.variant(wildcards), self.may_use_gpu(wildcards))

    def learner_settings(self, wildcards: Wildcards) -> str:
        return self.variant(wildcards).settings.learner.to_json()

    def draw_settings(self, wildcards: Wildcards) -> str:
        return self.variant(wildcards).draw.to_json()

    def training_inputs(self, wildcards: Wildcards) -> dict[str, str | list[str]]:
        """Not ancient(): with that, Snakemake 9.27 skips all that follows an interrupted job."""
        variant = self.variant(wildcards)
        block = dict(wildcards.items()) | {"key": variant.draw_key}
        return {
            "supersamples": paths.SUPERSAMPLES.format(**block),
            "masks": paths.MASKS.format(**block),
            "weights": variant.weights_files(),
        }

    def training_settings(self, wildcards: Wildcards) -> str:
        variant = self.variant(wildcards)
        return BlockSettings(
            training=variant.training,
            user_files=variant.files.fingerprint,
            labels=variant.pool.labels,
            is_inspected=variant.repairs is not None,
        ).to_json()

    def placement(self, wildcards: Wildcards) -> str:
        config = self.plan.config
        requeue = (
            self.is_cluster_job and bool(config.slurm.max_runtime) and "SLURM_JOB_ID" in os.environ
        )
        return replace(config.placement, requeue=requeue).to_json()

    def experiment(self, wildcards: Wildcards) -> str:
        return self.variant(wildcards).name

    def trains_on_gpu(self, wildcards: Wildcards) -> bool:
        return self.may_use_gpu(wildcards) and self.variant(wildcards).settings.learner.uses_gpu

    def training_memory(self, wildcards: Wildcards, attempt: int) -> int:
        variant, gpu = self.variant(wildcards), self.trains_on_gpu(wildcards)
        return cost.on_attempt(attempt, cost.training_megabytes(variant, int(wildcards.n), gpu))

    def training_minutes(self, wildcards: Wildcards) -> int:
        variant, gpu = self.variant(wildcards), self.trains_on_gpu(wildcards)
        runs = len(span(wildcards.supersamples)) * len(span(wildcards.runs))
        return cost.training_minutes(variant, int(wildcards.n), runs, gpu)
