"""fcmi 1.1 divided bytes by 255 even for a module that makes integers of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from fcmi.data.supersamples import Supersamples
from fcmi.runs.block import Job
from fcmi.runs.cache import Cache
from fcmi.training.forms import Agreement
from fcmi.training.kinds.neural import ModuleSettings


def clear_of_truncated_runs(cache: Cache, job: Job, sample: Supersamples) -> Cache:
    """The cache under another key, if it holds such runs. Only the module can tell."""
    is_module = isinstance(job.training.learner, ModuleSettings)
    if not (is_module and sample.x.dtype == np.uint8 and sample.x.ndim == 2):
        return cache
    keys = [training.key for training in (cache.training, *cache.training.siblings())]
    folders = [cache.root / key for key in keys if any((cache.root / key).glob("n*/s*_r*"))]
    if all(Agreement.within(folder).form() for folder in folders):  # They were made since.
        return cache
    with job.files.in_force(lambda warning: None):
        runner = job.runner()
        trainer: Any = runner.learner
        if not trainer.takes_bytes_as_ids(
            runner.task(sample, np.zeros((1, sample.n), int), 0, [0])
        ):
            return cache
    repairs = replace(cache.training.corrections, byte_ids=True)
    return replace(cache, training=replace(cache.training, corrections=repairs))
