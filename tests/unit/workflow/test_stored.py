"""How given stores are told apart, and what is refused before any job."""

import json

import pytest

import fcmi
from fcmi.runs.sources import UserCode
from samples import random_store


def kept(project, *stores, **figure):
    for name, n, learner in stores:
        settings = json.dumps({"learner": learner})
        fcmi.write_store(random_store(0, (1, 4, n)).assign_attrs(settings=settings), project / name)
    figures = {"mine": {"experiment": "kept", **figure}} if figure else {}
    return {"experiments": {"kept": {"stores": [name for name, *_ in stores]}}, "figures": figures}


def test_stores_differ_in_the_first_settings_that_tell_them_apart(plan, project):
    tree, bayes = {"estimator": "a.Tree", "params": {"k": 1}}, {"estimator": "a.Bayes"}
    planned = plan(**kept(project, ("a.nc", 5, tree), ("b.nc", 5, bayes), ("c.nc", 9, tree)))
    positions = [[*point.position.values()] for point in planned.points["kept"]]
    assert positions == [[5, "Tree"], [9, "Tree"], [5, "Bayes"]]
    assert planned.figures["kept"].facets.hue == ("learner.estimator",)


def test_stores_that_record_no_difference_go_by_their_names(plan, project):
    points = plan(**kept(project, ("a.nc", 5, {}), ("b.nc", 5, {}))).points["kept"]
    assert [point.position["store"] for point in points] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "cause"), [("b.nc", "does not exist"), ("toy.npz", "not a netCDF")]
)
def test_a_file_that_is_no_store(plan, name, cause):
    with pytest.raises(fcmi.FcmiError, match=f"experiments.kept.stores: .*{name}.* {cause}"):
        plan(experiments={"kept": {"stores": name}})


def test_faulty_mathematics_is_refused_only_where_it_is_mathematics(plan, project):
    plan(**kept(project, ("a.nc", 5, {}), title=r"$\nosuch$"))
    with pytest.raises(fcmi.FcmiError, match=r"figures\.mine\.math: .*nosuch"):
        plan(**kept(project, ("a.nc", 5, {}), title=r"$\nosuch$", math=True))


@pytest.mark.parametrize(
    ("use", "is_seen"), [("1", False), ("other()", True), ("globals()['ot' + 'her']()", True)]
)
def test_a_bound_is_hashed_with_the_functions_that_it_may_call(tmp_path, use, is_seen):
    def fingerprint(value):
        (tmp_path / "a.py").write_text(f"def other():\n return {value}\ndef f(s):\n return {use}\n")
        return UserCode.of_functions([f"{tmp_path}/a.py:f"]).fingerprint

    assert (fingerprint(1) != fingerprint(2)) == is_seen


@pytest.mark.parametrize(("experiment", "hours"), [("cifar10", 18), ("cifar10_sgld", 6.2 + 1.8)])
def test_the_plan_follows_the_rates_that_were_measured_on_an_h100(plan, experiment, hours):
    """648 examples a second, 285 in the 4 runs that track gradients, and thrice 648 to predict."""
    points = plan(preset="paper").points[experiment]
    seconds = sum(p.masks * p.cost(gpu=True).seconds for p in points)
    assert seconds / 3600 == pytest.approx(hours, rel=0.02)
