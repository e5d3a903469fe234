"""Sections 2 to 4 of Harutyunyan et al. (2021), computed exactly for small problems.

>>> from fcmi import exact
>>> def recall(x_train, y_train, x, seed):
...     known = dict(zip(x_train, y_train))
...     return [known.get(point, 0) for point in x]
>>> store = exact.enumerate_masks(recall, x=[[0, 1], [2, 3]], y=[[1, 0], [1, 1]])
>>> round(exact.fcmi_bound(store, m=2), 4)  # The predictions reveal the mask: sqrt(2 ln 2).
1.1774
"""

from fcmi.exact.applications import (
    Stability,
    combine,
    ensemble_bound,
    ensemble_information,
    functional_stability,
    sauer_information,
    vc_bound,
    vc_information,
)
from fcmi.exact.enumeration import enumerate_datasets, enumerate_masks
from fcmi.exact.theorems import (
    cmi_bound,
    cmi_pointwise_bound,
    cmi_subset_bound,
    conditional_bound,
    conditional_information,
    conditional_squared_bound,
    divergence_cap,
    erasure_bound,
    erasure_squared_bound,
    fcmi_bound,
    input_output_bound,
    input_output_squared_bound,
    mask_information,
    squared_bound,
)

__all__ = [
    "Stability",
    "cmi_bound",
    "cmi_pointwise_bound",
    "cmi_subset_bound",
    "combine",
    "conditional_bound",
    "conditional_information",
    "conditional_squared_bound",
    "divergence_cap",
    "ensemble_bound",
    "ensemble_information",
    "enumerate_datasets",
    "enumerate_masks",
    "erasure_bound",
    "erasure_squared_bound",
    "fcmi_bound",
    "functional_stability",
    "input_output_bound",
    "input_output_squared_bound",
    "mask_information",
    "sauer_information",
    "squared_bound",
    "vc_bound",
    "vc_information",
]
