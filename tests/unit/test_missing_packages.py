"""Whatever needs a package that a light install lacks says in one line how to get it."""

import sys
import tomllib

import pytest

import fcmi
from fcmi import cli
from fcmi.base.errors import INSTALLED_BY, FcmiError, named_failures, naming_missing_packages
from project import ROOT


@pytest.mark.parametrize("guard", [naming_missing_packages, named_failures])
def test_an_optional_package_is_named_with_its_command(monkeypatch, guard):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(FcmiError, match=r"needs openpyxl.*pip install '\.\[xlsx\]'"), guard():
        import openpyxl  # noqa: F401


def test_another_missing_module_is_left_as_it_is():
    with pytest.raises(ModuleNotFoundError), naming_missing_packages():
        import a_module_of_the_users  # noqa: F401


def test_the_workflow_needs_snakemake(monkeypatch):
    monkeypatch.setitem(sys.modules, "snakemake", None)
    monkeypatch.setattr(sys, "argv", ["fcmi", "run", "plan"])
    monkeypatch.setattr("os.execv", lambda *arguments: pytest.fail("Snakemake was started"))
    with pytest.raises(SystemExit, match=r"needs snakemake.*`pip install \.`"):
        cli.main()


def test_a_public_function_names_it(monkeypatch):
    for name in ("torch", "transformers", "sentence_transformers", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(FcmiError, match=r"which is not installed\. Run `pip install"):
        fcmi.embed(["a text"], "hf:a/b")


def test_the_light_install_and_the_optional_packages_make_up_the_whole():
    def names(requirements):
        bare = (line.split(">")[0].split("[")[0] for line in requirements)
        return {name.replace("-", "_").split(".")[0] for name in bare}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    light = {line for line in (ROOT / "envs/light.txt").read_text().splitlines() if line[0] != "#"}
    assert light < set(project["dependencies"])
    rest = set(project["dependencies"]) - light - {"snakemake-executor-plugin-slurm>=2.8,<3"}
    groups = {"": rest} | {f"[{k}]": v for k, v in project["optional-dependencies"].items()}
    del groups["[dev]"]
    assert {name: extra for extra, group in groups.items() for name in names(group)} == INSTALLED_BY
