"""Imports run one way, and each layer loads only the libraries that it may."""

import ast
import sys

import pytest

from project import ROOT, run

PACKAGE = ROOT / "scripts/fcmi"
BASE = {"arguments", "errors", "files", "records", "revisions", "losses"}
MAY_IMPORT = {
    **dict.fromkeys(BASE | {"validation", "store", "data", "csvfiles"}, BASE),
    "pretrained": BASE | {"data"},
    "training": BASE | {"data", "pretrained"},
    "runs": BASE | {"data", "pretrained", "training", "store"},
    **dict.fromkeys(
        ("experiment", "features"),
        BASE | {"data", "pretrained", "training", "store", "runs", "validation"},
    ),
    "estimation": BASE | {"store"},
    "exact": BASE | {"store", "estimation"},
    "plotting": BASE,  # Figures read tables, never stores.
}
MAY_NOT_NAME = {
    "estimation": {"torch", "snakemake"},
    "training": {"xarray", "pydantic", "snakemake", "netCDF4"},
    "plotting": {"xarray", "torch", "snakemake"},
}
STORE = str(ROOT / "tests/data/format1.nc")


def imports_of(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert files
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def test_every_part_of_the_package_has_its_place():
    parts = {path.stem for path in PACKAGE.glob("[a-z]*") if path.name != "py.typed"}
    assert parts == {*MAY_IMPORT, "workflow", "cli"}


@pytest.mark.parametrize("layer", sorted(MAY_IMPORT))
def test_imports_run_one_way(layer):
    imported = list(imports_of(layer))
    inner = {names[1] for names in imported if names[0] == "fcmi"}
    assert inner <= MAY_IMPORT[layer] | {layer, "__version__"}
    assert not {names[0] for names in imported} & MAY_NOT_NAME.get(layer, {"snakemake"})


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            f"import fcmi.cli; sys.argv[1:] = ['bounds', {STORE!r}]; fcmi.cli.main()",
            "torch snakemake fcmi.workflow",
        ),
        (
            "import fcmi; fcmi.draw(9, n=2); "
            "fcmi.measure(lambda a, b, x, seed: x[:, 0] % 2, range(9), [0, 1, 0] * 3, n=2)",
            "torch snakemake fcmi.workflow",
        ),
        (
            "import fcmi.training.trainer, fcmi.training.runner, fcmi.training.kinds",
            "xarray snakemake pydantic netCDF4 sklearn threadpoolctl",
        ),
        ("import fcmi.runs.block, fcmi.workflow.jobs.entry", "xarray snakemake pydantic pandas"),
        (
            "import fcmi.runs.merge, fcmi.workflow.jobs.entry, fcmi.workflow.jobs.status",
            "pydantic torch",
        ),
        (
            "from snakemake.cli import args_to_api, parse_args; "
            f"parser, given = parse_args(['-s', {str(ROOT / 'Snakefile')!r}, '-nq', 'all']); "
            "assert args_to_api(given, parser)",
            "torch xarray sklearn matplotlib",
        ),
    ],
)
def test_each_stage_loads_only_what_it_needs(tmp_path, code, unwanted):
    script = f"import sys\n{code}\nprint('\\n', *sys.modules)"
    loaded = run([sys.executable, "-c", script], tmp_path).splitlines()[-1].split()
    assert "numpy" in loaded and not set(unwanted.split()) & set(loaded)
