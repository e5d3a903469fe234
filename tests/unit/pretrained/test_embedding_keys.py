"""Features keep the keys of fcmi 1.1, unless it left some that are wrong."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fcmi.data.rows import Container
from fcmi.data.settings import Embedding
from fcmi.runs.keys import features_key
from fcmi.workflow.planning.findings import Findings
from fcmi.workflow.planning.pools import PoolSummary, embedding_in_keys

EMBEDDING = Embedding(model="hf:lab/net")
TEXTS = PoolSummary(key="texts", shape=(), classes=2, container=Container.OBJECTS)
COPY = Path("results/models/eab28c5ed043c501")
"""Where 1.1 put this model."""


def key():
    return features_key(TEXTS.key, embedding_in_keys(EMBEDDING, TEXTS, Findings()))


@pytest.mark.parametrize(
    ("pooling", "is_kept"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, True),
        ({"pooling_mode": "mean"}, True),
        ({"pooling_mode": "cls"}, False),
        ({"pooling_mode_max_tokens": True}, False),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True}, False),
    ],
)
def test_only_wrong_features_get_a_new_key_and_it_lasts(tmp_path, monkeypatch, pooling, is_kept):
    monkeypatch.chdir(tmp_path)
    released = key()
    assert released == "6f92eca32fd4068d"
    (COPY / "1_Pooling").mkdir(parents=True)
    (COPY / "commit.txt").write_text("0" * 40)
    (COPY / "config.json").write_text('{"model_type": "bert"}')
    (COPY / "1_Pooling/config.json").write_text(json.dumps(pooling))
    present = key()
    assert (present == released) == is_kept
    Path("results/features").mkdir()
    np.savez(f"results/features/{present}.npz", x=[0], commit="0" * 40, fcmi_version="1.2")
    shutil.rmtree(COPY)
    assert key() == present
