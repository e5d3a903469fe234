"""How a program starts Snakemake on the packaged workflow."""

import sys

from fcmi.base.errors import PACKAGE

STORES_TO_PLAN = "FCMI_STORES_TO_PLAN"
"""The variable by which `fcmi plan` hands the rule `plan` a file that lists its stores."""


def snakemake_command(arguments: list[str]) -> list[str]:
    """Snakemake on the packaged workflow. A bare --cores, which it refuses, means all cores."""
    root = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parents[1]
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(root / "Snakefile")]
    for before, argument, after in zip(
        ["", *arguments], arguments, [*arguments[1:], ""], strict=False
    ):
        packaged = before == "--profile" and argument == "slurm"
        command.append(str(root / "profiles/slurm") if packaged else argument)
        if argument in ("--cores", "-c") and not (after.isdigit() or after == "all"):
            command.append("all")
    return command
