"""Every name that a release exported or documented still imports from where it did."""

from pkgutil import resolve_name

import pytest

import fcmi

HOMES = {
    "errors": "FcmiError",
    "estimation.answer": "summary",
    "estimation.comparison": "compare",
    "estimation.pairs": "leaks pair_information",
    "estimation.statistics": "Statistics",
    "estimation.table": "bounds convergence",
    "experiment": "draw measure",
    "features": "embed",
    "plotting.curves": "plot",
    "plotting.latex": "latex",
    "store": "read_store write_store",
}
OTHERS = {
    "exact": """
        Stability cmi_bound cmi_pointwise_bound cmi_subset_bound combine conditional_bound
        conditional_information conditional_squared_bound divergence_cap ensemble_bound
        ensemble_information enumerate_datasets enumerate_masks erasure_bound erasure_squared_bound
        fcmi_bound functional_stability input_output_bound input_output_squared_bound
        mask_information sauer_information squared_bound vc_bound vc_information
    """,
    "cli": "main",
    "records": "NonNegative Record",
    "training.kinds.base": "LearnerSettings Machine",
    "training.task": "Outcome Task",
}


@pytest.mark.parametrize("module", HOMES)
def test_the_public_names_are_where_they_were(module):
    for name in HOMES[module].split():
        assert resolve_name(f"fcmi.{module}:{name}") is getattr(fcmi, name)


@pytest.mark.parametrize("module", OTHERS)
def test_the_other_documented_names_are_where_they_were(module):
    assert set(OTHERS[module].split()) <= set(dir(resolve_name(f"fcmi.{module}")))
