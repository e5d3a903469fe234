"""A fitted model of each kind, with the arguments of `fcmi.audit_model` for it."""

from functools import cache

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.neighbors import NearestNeighbors

import fcmi

rng = np.random.default_rng(0)
X = rng.normal(size=(500, 30)).astype("f4")
Y = (X[:, 0] + rng.normal(size=500) > 1).astype(int)
THREE = np.digitize(X[:, 0] + rng.normal(size=500), [-0.5, 0.5])


def split(*arrays, at=350):
    return [part for side in (slice(at), slice(at, None)) for part in (a[side] for a in arrays)]


def network(num_classes=3):
    layers = torch.nn.Linear(30, 32), torch.nn.ReLU(), torch.nn.Linear(32, num_classes)
    return torch.nn.Sequential(*layers)


MODULE = {"module": network, "lr": 0.02, "epochs": 20, "batch_size": 512}


@cache
def trained(outputs=3):
    torch.manual_seed(0)
    net, x = network(outputs), torch.tensor(X[:350])
    optimizer, y = torch.optim.Adam(net.parameters(), 0.02), THREE if outputs == 3 else Y
    for _ in range(20):
        optimizer.zero_grad()
        logits = torch.nn.functional.pad(net(x), (int(outputs == 1), 0))
        torch.nn.functional.cross_entropy(logits, torch.tensor(y[:350])).backward()
        optimizer.step()
    return net.eval()


def forest():
    frame = pd.DataFrame(X[:, :6]).add_prefix("x").assign(site=(X[:, 7] > 0) * 1)
    data = split(frame, np.array(["well", "ill"])[Y])
    model = ExtraTreesClassifier(10, min_samples_leaf=2, random_state=0).fit(*data[:2])
    return model, data, {"subgroups": "site"}


def regression():
    data = split(*load_diabetes(return_X_y=True), at=300)
    model = ExtraTreesRegressor(5, min_samples_leaf=2, random_state=0).fit(*data[:2])
    return model, data, {"subgroups": (data[0][:, 1] > 0, data[2][:, 1] > 0)}


def groups():
    data, patient = split(X, THREE), np.arange(500) // 2
    model = ExtraTreesClassifier(5, min_samples_leaf=3, random_state=0).fit(*data[:2])
    return model, data, {"groups": split(patient), "subgroups": split(patient % 2)}


def no_labels():
    def distances(x_train, y_train, x, seed):
        return NearestNeighbors(n_neighbors=9).fit(x_train).kneighbors(x)[0].mean(1).astype(float)

    model = lambda x: distances(X[:350], None, x, 0)  # noqa: E731
    return model, [X[:350], None, X[350:], None], {"learner": distances}


def exported():
    program = torch.export.export(trained(), (torch.zeros(64, 30),))
    return program, split(X, THREE), {"learner": MODULE}


def skorch_net():
    from skorch import NeuralNetClassifier

    torch.manual_seed(0)
    options = {"criterion": torch.nn.CrossEntropyLoss, "optimizer": torch.optim.Adam, "lr": 0.03}
    options |= {"max_epochs": 8, "batch_size": 512, "train_split": None, "verbose": 0}
    data = split(X, THREE)
    return NeuralNetClassifier(network, **options).fit(*data[:2]), data, {}


KINDS = {
    "forest": forest,
    "regression": regression,
    "groups": groups,
    "no labels": no_labels,
    "module": lambda: (trained(), split(X, THREE), {"learner": MODULE}),
    "exported": exported,
    "skorch": skorch_net,
}


@cache
def audited(kind):
    model, data, options = KINDS[kind]()
    return fcmi.audit_model(model, *data, references=10, progress=False, **options)
