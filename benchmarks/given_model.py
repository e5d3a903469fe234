"""How strong, how careful and how fast `fcmi.audit_model` is.

python benchmarks/given_model.py [mistakes] [strength] [refusals] [false_leaks] [speed]
"""

import resource
import sys
import time
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice, product
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fcmi
from fcmi.auditing.attacks import PUBLISHED

SHARES = (0.5, 0.7, 0.8, 0.9, 0.95)
TRIALS = 200


def noisy_digits() -> tuple[np.ndarray, np.ndarray]:
    x, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    return x / 16, np.where(rng.random(len(y)) < 0.1, rng.integers(10, size=len(y)), y)


def strength() -> None:
    """Mean attack AUCs over six models that were trained on 90% of the digits."""
    x, y = noisy_digits()
    print("| Learner | `audit_model` | 20 references on halves | Best published | Worst lead |")
    for learner in (
        LogisticRegression(C=100, max_iter=200),
        MLPClassifier(64, max_iter=150, learning_rate_init=0.003),
        ExtraTreesClassifier(20, min_samples_leaf=2),
    ):
        sizes = {"n": len(y) // 2, "supersamples": 1, "masks": 20, "progress": False}
        store, rows = fcmi.measure(learner, x, y, scores=True, **sizes), []
        for seed in range(6):
            members = np.random.default_rng(seed).permutation(len(y)) < 0.9 * len(y)
            model = clone(learner).set_params(random_state=seed).fit(x[members], y[members])
            data = x[members], y[members], x[~members], y[~members]
            with TemporaryDirectory() as cache:
                options = {"cache": cache, "verify": False, "progress": False}
                own, *published = (
                    fcmi.audit_model(model, *data, attack=attack, **options).auc
                    for attack in ("learned", *PUBLISHED)
                )
            halves = fcmi.audit(store, target=model, x=x, y=y, members=members).auc
            rows.append([own, halves, *published])
        means, leads = np.mean(rows, 0), [row[0] - max(row[2:]) for row in rows]
        figures = (*means[:2], means[2:].max(), min(leads))
        print(f"| {type(learner).__name__} |", *(f"{value:.3f} |" for value in figures))


def _trials() -> Iterator[tuple[int, Any, tuple[np.ndarray, ...]]]:
    """Each trial's seed, learner and split."""
    digits, cancer = [part[:900] for part in noisy_digits()], load_breast_cancer(return_X_y=True)
    rare, diabetes = make_classification(800, weights=[0.93], random_state=0), load_diabetes()
    cases = [
        (make_pipeline(StandardScaler(), LogisticRegression()), cancer),
        (ExtraTreesClassifier(10), digits),
        (DecisionTreeClassifier(max_depth=3), cancer),
        (DecisionTreeClassifier(), rare),
        (KNeighborsClassifier(), digits),
        (GaussianNB(), cancer),
        (MLPClassifier(16, max_iter=30, learning_rate_init=0.01), digits),
        (RandomForestClassifier(10), rare),
        (RandomForestRegressor(5), (diabetes.data, diabetes.target)),
        (Ridge(0.1), (diabetes.data, diabetes.target)),
    ]
    for seed, (share, (learner, data)) in enumerate(islice(cycle(product(SHARES, cases)), TRIALS)):
        np.random.seed(seed)  # noqa: NPY002 - it seeds the models
        x_train, x_test, y_train, y_test = train_test_split(*data, train_size=share)
        yield seed, clone(learner), (x_train, y_train, x_test, y_test)


def refusals() -> None:
    """Rightly given models, which should not be refused."""
    refused = 0
    for seed, learner, data in _trials():
        try:
            fcmi.audit_model(learner.fit(*data[:2]), *data, seed=seed, progress=False)
        except fcmi.FcmiError as error:
            refused += 1
            print(seed, learner, error, file=sys.stderr)
    print(f"Refused: {refused} of {TRIALS}")


def false_leaks() -> None:
    """Models that ignore their training set: each was fitted to a new random half of all rows."""
    accused = refused = 0
    for seed, learner, data in _trials():
        x, y = np.concatenate(data[::2]), np.concatenate(data[1::2])
        model = learner.fit(*train_test_split(x, y, train_size=0.5)[::2])
        try:
            options = {"other_learner": True, "seed": seed, "progress": False}
            accused += fcmi.audit_model(model, *data, **options).beats_guessing
        except fcmi.FcmiError:
            refused += 1
    print(f"Said to beat guessing: {accused} of {TRIALS}. Refused: {refused}")


def mistakes() -> None:
    """Models that are fed wrongly. A mistake matters if it is accepted, and hides the leak."""
    x, y = load_breast_cancer(return_X_y=True)
    x = StandardScaler().fit_transform(x)
    feeds = {
        "columns reversed": lambda x: x[:, ::-1],
        "two columns swapped": lambda x: x[:, [*range(20), 21, 20, *range(22, x.shape[1])]],
        "times ten": lambda x: 10 * x,
        "halved": lambda x: x / 2,
        "shifted": lambda x: x + x.std(),
    }
    learners = ExtraTreesClassifier(20), LogisticRegression(C=100), MLPClassifier(32, max_iter=60)
    refused, losses = 0, [0.0]
    for learner, (inputs, labels) in product(learners, ((x, y), noisy_digits())):
        x_train, x_test, y_train, y_test = train_test_split(inputs, labels, random_state=0)
        model = clone(learner).set_params(random_state=0).fit(x_train, y_train)
        data = x_train, y_train, x_test, y_test
        with TemporaryDirectory() as cache:
            options = {"learner": learner, "cache": cache, "verify": False, "progress": False}
            right = fcmi.audit_model(model, *data, **options).auc
            for feed in feeds.values():
                try:
                    fed = partial(lambda m, f, x: m.predict_proba(f(x)), model, feed)
                    losses.append(right - fcmi.audit_model(fed, *data, **options).auc)
                except fcmi.FcmiError:
                    refused += 1
    print(f"Of {refused + len(losses) - 1} mistakes, {refused} were refused.", end=" ")
    print(f"The others lowered the attack AUC by at most {max(losses):.3f}")


def speed() -> None:
    """20,000 rows, beside a plain loop that fits and scores as many references."""
    x, y = make_classification(20_000, 30, n_informative=10, flip_y=0.1, random_state=0)
    x_train, x_test, y_train, y_test = train_test_split(x, y, train_size=0.8, random_state=0)
    for learner in (LogisticRegression(), ExtraTreesClassifier(20)):
        start = time.perf_counter()
        for _ in range(20):
            (model := clone(learner).fit(x_train, y_train)).predict_proba(x)
        middle = time.perf_counter()
        fcmi.audit_model(model, x_train, y_train, x_test, y_test, progress=False)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        times = f"references {middle - start:.1f} s, audit {time.perf_counter() - middle:.1f} s"
        print(f"{type(learner).__name__}: {times}, {megabytes:.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in (speed, mistakes, strength, refusals, false_leaks):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
