"""A pytest plugin that gives the docstrings' examples the names which `measure`'s example makes."""

from functools import cache

import pytest


@cache
def wines():
    from sklearn.datasets import load_wine
    from sklearn.tree import DecisionTreeClassifier

    import fcmi

    x, y = load_wine(return_X_y=True)
    store = fcmi.measure(DecisionTreeClassifier(), x, y, n=80, masks=16, scores=True)
    names = {"fcmi": fcmi, "DecisionTreeClassifier": DecisionTreeClassifier}
    return names | {"x": x, "y": y, "store": store}


@pytest.fixture(autouse=True)
def example_names(request):
    if (
        not isinstance(request.node, pytest.DoctestItem)
        or "fcmi." not in request.node.dtest.docstring
    ):
        yield
        return
    import matplotlib.pyplot as plt

    if "hf:" in request.node.dtest.docstring:
        from fcmi.pretrained.models import fetch_from_hub

        try:
            fetch_from_hub("hf:microsoft/resnet-18", "config.json")
        except ValueError:
            pytest.skip("huggingface.co cannot be reached")
    request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    request.getfixturevalue("doctest_namespace").update(wines())
    yield
    plt.close("all")
