"""One progress bar in place of Snakemake's paragraph for each job."""

import logging
import sys
from typing import Any

from tqdm import tqdm

from fcmi.workflow.engine import is_last_word, jobs_done

REDIRECTED_EVERY_SECONDS = 30


class ProgressBar(logging.Filter):
    """On a console's handler, it lets only warnings and errors through. The log keeps all."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: tqdm[Any] | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if progress := jobs_done(record):
            self._show(*progress)
        if is_last_word(record) or record.levelno >= logging.WARNING:
            if self.bar:
                self.bar.clear()
            return True
        return False

    def _show(self, done: int, total: int) -> None:
        if self.bar is None:
            self.bar = tqdm(
                total=total,
                smoothing=0,
                mininterval=0.1 if sys.stderr.isatty() else REDIRECTED_EVERY_SECONDS,
                bar_format="{bar} {n} of {total} jobs, {elapsed} so far, about {remaining} left",
            )
        self.bar.update(done - self.bar.n)
        if done == total:
            self.bar.close()
            self.bar = None


def show_a_bar(logger: logging.Logger) -> None:
    for handler in logger.handlers:
        if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
            handler.addFilter(ProgressBar())
