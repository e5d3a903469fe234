"""Every name that a release's user docs showed is still there."""

import pytest

import fcmi
from fcmi import exact

DOCUMENTED = {
    fcmi: """
        FcmiError Statistics audit bounds compare convergence draw embed latex leaks measure
        pair_information plot read_store study subgroups summary write_store
    """,
    exact: """
        Stability cmi_bound cmi_pointwise_bound cmi_subset_bound combine conditional_bound
        conditional_information conditional_squared_bound divergence_cap ensemble_bound
        ensemble_information enumerate_datasets enumerate_masks erasure_bound erasure_squared_bound
        fcmi_bound functional_stability input_output_bound input_output_squared_bound
        mask_information sauer_information squared_bound vc_bound vc_information
    """,
}


@pytest.mark.parametrize("module", DOCUMENTED, ids=["fcmi", "exact"])
def test_the_documented_names_are_where_they_were(module):
    assert [name for name in DOCUMENTED[module].split() if not hasattr(module, name)] == []
