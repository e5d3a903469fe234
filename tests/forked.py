"""Snakemake's command line in a fresh fork of a process that has already imported it.

Importing Snakemake takes longer than most workflows of the tests. Nothing here may import fcmi:
each command must load the package from its own copy of the workflow.
"""

import gc
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["snakemake.cli", "snakemake.report.html_reporter", "scipy.special"])


def snakemake(arguments, folder, fails=False):
    """The command's output. It must succeed, or with `fails` it must not."""
    with tempfile.NamedTemporaryFile("r") as log:
        given = ([str(argument) for argument in arguments], folder, dict(os.environ), log.name)
        process = FORKS.Process(target=become_snakemake, args=given)
        process.start()
        process.join(timeout=900)
        status = process.exitcode
        process.kill()
        output = Path(log.name).read_text()
    assert status is not None, f"timed out:\n{output}"
    assert (status != 0) == fails, output
    return output


def become_snakemake(arguments, folder, environment, log):
    assert "fcmi" not in sys.modules
    gc.freeze()  # A collection would touch, and so copy, every inherited page.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with Path(log).open("a") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    sys.argv[1:] = arguments
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
