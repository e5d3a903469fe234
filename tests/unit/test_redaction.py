"""Of a learner's params, a shared file holds only what is known to be harmless."""

import json

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from fcmi.base.redaction import HIDDEN, SECRET, redacted

KEPT = {
    "depth": 3,
    "max_tokens": 128,
    "shuffle": True,
    "kernel": "rbf",
    "model": "bert-base-uncased",
    "sizes": [64, [3, 3], None],
    "class_weight": {1: 9.5},
    "as_sent_to_a_job": {"<items>": [[1, 9.5]]},
    "base": {"estimator": "sklearn.svm.SVC", "params": {"C": 2}},
}
PRIVATE = {
    "PGPASSWORD": "zq7",
    "myApiKey": "zq7",
    "pin": 7777,
    "db_password": 7777,
    "connection": "host=h password=zq7",
    "arguments": ["--password", "zq7"],
    "flags": ["--pin", 7777],
    "rows": [["Ann Lee", "zq7"]],
    "table": [7777] * 21,
    "by_name": {"zq7": 1},
    "file": "patients/zq7.csv",
    "hub": "hf_zq7",
    "array": np.array([7777]),
    "steps": [["zq7", {"estimator": "a.B", "params": {"token": "zq7"}}]],
    "pipeline": make_pipeline(SVC(kernel="a zq7")),
}


def test_plain_params_are_kept():
    assert redacted({"params": KEPT}) == {"params": KEPT}


@pytest.mark.parametrize("name", PRIVATE)
def test_anything_else_leaves_no_trace(name):
    shown = json.dumps(redacted({"learner": {"params": {name: PRIVATE[name]}}}))
    assert "zq7" not in shown and "7777" not in shown and (HIDDEN in shown or SECRET in shown)
    assert json.dumps(redacted(json.loads(shown))) == shown or name == "pipeline"


def test_two_secrets_look_alike():
    first, second = ({"params": {"a": f"two {word}"}, "depends_on": [word]} for word in "xy")
    assert redacted(first) == redacted(second)
