"""Keys change when results do, and at no other time."""

import json
import os
import shutil
import sys

import pytest

import fcmi
import golden
from fcmi.base.errors import FcmiError
from fcmi.base.records import added
from fcmi.learners import KINDS
from fcmi.learners.function import FunctionSettings
from fcmi.runs.identity import identity
from fcmi.runs.keys import REVISIONS
from fcmi.runs.sources import UserCode
from project import TOY, run

GAUSSIAN_KEYS = {
    "gauss2_separable": "962304fd2d955672",
    "gauss2_overlapping": "fdda69ce60e7d026",
    "gauss10_separable": "968a62f4a45a0be4",
    "gauss10_overlapping": "fc9e8ab9ec65985d",
}
RELEASED_KEYS = {
    "quick": {
        "mnist": "b60ea3e73f3f682f",
        "mnist_wide": "965fa22ba76bb344",
        "mnist_reseeded": "043e6a6e07122ec9",
        "mnist_sgld": "84d89f4a12fe6a02",
        "mnist_langevin": "c9e567c86bd40f87",
        **GAUSSIAN_KEYS,
    },
    "paper": {
        "mnist": "1d9ea755190cefe6",
        "mnist_wide": "102a7ff7e5c9cc5b",
        "mnist_reseeded": "80e5a2ae9e753da5",
        "mnist_sgld": "547a9ef805219a1b",
        "mnist_langevin": "7b9a0ea7d81f2094",
        **GAUSSIAN_KEYS,
    },
}
PRINT_KEYS = """
import json, pathlib
from fcmi.base.yaml_files import read_yaml
from fcmi.workflow.plan.plan import Plan
folder = pathlib.Path("config")
config = read_yaml(folder / "config.yaml")
plans = {preset: Plan(folder, config | {"preset": preset}) for preset in ("quick", "paper")}
print(json.dumps({
    preset: {p.variant.name: p.variant.run_key for p in plan.trained_points}
    for preset, plan in plans.items()
}))
"""


def keys(plan):
    return {point.variant.name: point.variant.run_key for point in plan.trained_points}


@pytest.mark.parametrize("preset", RELEASED_KEYS)
def test_the_keys_are_the_released_ones(plan, preset):
    assert keys(plan(preset=preset)).items() >= RELEASED_KEYS[preset].items()


def test_float32_finds_the_released_runs_of_the_papers_cifar_experiments(plan):
    found = keys(plan(preset="paper", precision="float32"))
    assert (found["cifar10"], found["cifar10_sgld"]) == ("d5fff4cc8538083a", "f6f81c4d5156be06")
    assert plan(preset="paper").points["cifar10"][0].settings["learner"]["precision"] == "tf32"


def test_the_released_quick_cifar_settings_still_find_their_runs(plan):
    sgd = {"lr": 0.01, "schedule": "constant", "augment": True}
    sgld = {"lr": 0.01, "epochs": 4, "predict_every": 1, "sgld": {"period": 300}}
    found = keys(plan(experiments={"cifar10": {"learner": sgd}, "cifar10_sgld": {"learner": sgld}}))
    assert (found["cifar10"], found["cifar10_sgld"]) == ("6be968137bb19f14", "6e7be944a440c291")


def test_the_keys_stay_when_a_statement_is_added_to_every_file(project):
    project.use_own_copy_of_the_workflow()
    for file in project.workflow.glob("scripts/**/*.py"):
        file.write_text(file.read_text() + "\nEDITED = True\n")
    environment = os.environ | {"PYTHONPATH": str(project.workflow / "scripts")}
    code = "import fcmi; assert fcmi.EDITED" + PRINT_KEYS
    found = json.loads(run([sys.executable, "-c", code], project.workflow, env=environment))
    assert all(found[preset].items() >= RELEASED_KEYS[preset].items() for preset in RELEASED_KEYS)


@pytest.mark.parametrize("part", golden.revisions())
def test_results_change_only_with_their_revision(part):
    revision, place = golden.revisions()[part]
    recorded = json.loads(golden.RECORD.read_text()).get(part, {})
    assert recorded.get("revision") == revision, f"record `{part}`: run python tests/golden.py"
    assert golden.agree(golden.results(part), recorded["results"]), (
        f"The results of `{part}` have changed. If that is meant, raise its revision in {place}, "
        "and run python tests/golden.py. Users' runs that rest on it are then trained again."
    )


@pytest.mark.parametrize(
    ("part", "prefixes"),
    [
        ("mnist_5k", "mnist"),
        ("idx", ()),  # The quick preset does not read those files.
        ("cifar", "cifar"),
        ("weights", ("cifar10 ", "cifar10_sgld")),
        ("embedding", "cifar10_probe"),
        ("gaussian", "gauss"),
        ("selection", ("mnist", "cifar")),
        *((part, "") for part in ("draws", "seeding", "runner")),
        ("network", ("mnist", "cifar10 ", "cifar10_sgld")),
        ("linear", "gauss"),
        ("function", "toy"),
        ("module", ()),
    ],
)
def test_a_raised_revision_changes_the_keys_of_the_runs_that_use_it(
    plan, monkeypatch, part, prefixes
):
    before = keys(plan(experiments={"toy": TOY}))
    if part in KINDS:
        monkeypatch.setattr(KINDS[part], "revision", KINDS[part].revision + 1)
    else:
        monkeypatch.setitem(REVISIONS, part, REVISIONS[part] + 1)
    changed = dict(keys(plan(experiments={"toy": TOY})).items() - before.items())
    assert changed.keys() == {name for name in before if f"{name} ".startswith(prefixes)}


def test_a_new_setting_at_its_neutral_value_is_no_part_of_a_key():
    class Later(FunctionSettings):
        damping: float = added(default=0.0)

    assert Later(function="a.b").plain() == FunctionSettings(function="a.b").plain()
    assert Later(function="a.b", damping=0.5).plain()["damping"] == 0.5


def test_a_users_fingerprint_follows_imports_and_is_the_same_on_every_python(tmp_path):
    def hashes():
        return UserCode.of([f"{tmp_path}/a.py:f"]).hashes

    (tmp_path / "a.py").write_text(
        "import b\ndef f(x, *, y=0):\n    return f'{x!r:>{y}} \"é\"', None\n"
    )
    (tmp_path / "b.py").write_text("class B:\n    '''Text.'''\n    size: int = 1\n")
    assert hashes() == ["d7cb263bde8c9821"]
    (tmp_path / "b.py").write_text("class B:\n    '''Text.'''\n    size: int = True\n")
    assert hashes() != ["d7cb263bde8c9821"]


def test_a_match_on_none_differs_from_a_match_on_false(tmp_path):
    def fingerprint(value):
        (tmp_path / "a.py").write_text(f"match x:\n    case {value}: pass\n")
        return UserCode.of([f"{tmp_path}/a.py:f"]).fingerprint

    assert len({fingerprint(value) for value in (None, False, True)}) == 3


def test_the_content_of_depends_on_is_in_the_key(plan, project):
    def key(*files):
        learner = TOY["learner"] | {"depends_on": list(files) or None}
        return keys(plan(experiments={"toy": TOY | {"learner": learner}}))["toy"]

    (project / "model/inner").mkdir(parents=True)
    seen = {key()}
    for name, text in [("words.txt", "a"), ("words.txt", "b"), ("model/inner/weights", "a")]:
        (project / name).write_text(text)
        seen.add(last := key("words.txt", "model"))
    assert len(seen) == 4
    (project / "words.txt").write_text("b")
    (project / "model/.DS_Store").touch()
    assert key("words.txt", "model") == last
    shutil.rmtree(project / "model")
    with pytest.raises(FcmiError, match=r"toy\.learner: depends_on: model does not exist"):
        key("words.txt", "model")


def test_fcmis_own_names_are_digested_as_before_their_modules_moved():
    assert identity(fcmi.FcmiError) == "8c4762b2fc3a8dd8"
