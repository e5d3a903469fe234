"""A column's value for each example, in the order that a store's `example` indexes."""

import numpy as np
import pytest

from fcmi.base.errors import FcmiError
from fcmi.data.settings import OwnData
from fcmi.data.sources import read_covariate
from samples import own_pool

TABLE = """Visits
dose;ward;patient;age;y
1,5;north;9;40;a

2,5;;3;NA;b
3,5;north;9;40;c
4,5;south;5;61;c
5,5;;3;NA;a
"""


@pytest.fixture(params=["a.csv", "a.npz"])
def covariate(request, tmp_path):
    path = tmp_path / request.param
    (tmp_path / "a.csv").write_text(TABLE)
    dose, ward = np.arange(5) + 1.5, ["north", "", "north", "south", ""]
    age, patient = [40, np.nan, 40, 61, np.nan], [9, 3, 9, 5, 3]
    np.savez(
        tmp_path / "a.npz", x=dose, dose=dose, ward=ward, patient=patient, age=age, y=[*"abcca"]
    )

    def values(name, **data):
        found = read_covariate(OwnData.of({"path": str(path)} | data), name)
        return found.astype(object).where(found.notna(), None).tolist()

    values.path = str(path)
    return values


def test_the_label_is_not_needed_and_gaps_stay(covariate):
    assert covariate("Ward", ignore=["ward"]) == ["north", None, "north", "south", None]
    assert covariate("age") == [40, None, 40, 61, None]
    with pytest.raises(FcmiError, match=r"no .*'floor'"):
        covariate("floor", label="y")


def test_the_order_is_the_pools_once_classes_are_chosen(covariate):
    data = {"label": "y", "classes": ["c", "b"], "ignore": ["ward"]}
    pool = own_pool({"path": covariate.path} | data)
    assert covariate("dose", **data) == pool.x[:, 0].tolist() == [2.5, 3.5, 4.5]


def test_a_group_has_one_value(covariate):
    assert covariate("ward", group="patient") == ["north", None, "south"]
    assert covariate("age", group="patient", label="y", classes=["b", "c"]) == [None, 40, 61]
    with pytest.raises(FcmiError, match="'dose' varies within the group 9"):
        covariate("dose", group="patient")
