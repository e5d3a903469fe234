"""Calls of `fcmi.measure` whose runs, made by fcmi 1.1 and 1.2, lie in tests/data/released_cache*.

They stand for what users hold, so neither those runs nor these calls may change. Each is the text
of a notebook's cell, which defines `learner` and may set `x`, `y` and `options`. A key holds
bytecode and the state of library objects: these are of Python 3.11 and envs/requirements.txt.
"""

import fcmi

START = """
import numpy as np
x = (np.arange(160).reshape(40, 4) ** 2 * 7919 % 251) / 251
y = (x[:, 0] + x[:, 1] > 1).astype(int)
words = np.array(["ill", "well"])[y]
options = {}
"""
SKLEARN = """
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
"""
NEAREST = """
def nearest(a, b, x, seed, power=2):
    return b[(np.abs(x[:, None] - a) ** power).sum(2).argmin(1)]
"""
TORCH = "from torch import nn\n"
FRAME = "import pandas as pd\nx = pd.DataFrame(x, columns=list('abcd'))\n"

RIGHT = {
    "forest": SKLEARN + "learner = RandomForestClassifier(3)",
    "forest on words": SKLEARN + "learner, y = RandomForestClassifier(3), words",
    "signs": SKLEARN + "learner, y = SVC(), 2 * y - 1",
    "fixed seed": SKLEARN + "learner = RandomForestClassifier(3); options = {'seeding': 'fixed'}",
    "probabilities": SKLEARN + "learner, options = LogisticRegression(), {'loss': 'brier'}",
    "regression": SKLEARN
    + "learner, y, options = Ridge(), x[:, 0], {'loss': {'name': 'squared', 'scale': 1}}",
    "class weights": SKLEARN + "learner, y = SVC(class_weight={'ill': 3}), words",
    "pipeline": SKLEARN
    + FRAME
    + "learner = make_pipeline(FunctionTransformer(lambda x: x**2), StandardScaler(), SVC())",
    "search": SKLEARN + "learner, y = GridSearchCV(SVC(), {'C': [1, 9]}, cv=2), words",
    "kernel": SKLEARN + "learner, x = SVC(kernel='precomputed'), x @ x.T",
    "groups": SKLEARN + "learner, options = SVC(), {'groups': np.arange(40) * 3 // 4}",
    "sparse": SKLEARN + "import scipy.sparse\nlearner, x = SVC(), scipy.sparse.csr_matrix(x)",
    "named estimator": "learner = {'estimator': 'sklearn.svm.SVC', 'params': {'C': 3}}",
    "own estimator": SKLEARN
    + """
class Own(ClassifierMixin, BaseEstimator):
    column = 1
    def fit(self, x, y):
        self.low_ = np.bincount(y[x[:, self.column] < 0.5], minlength=2).argmax()
        return self
    def predict(self, x):
        return np.where(x[:, self.column] < 0.5, self.low_, 1 - self.low_)
learner, y = Own(), words
""",
    "xgboost": "import xgboost\nlearner, y = xgboost.XGBClassifier(n_estimators=2), words",
    "function": NEAREST + "learner, y = nearest, words",
    "function of a frame": FRAME + NEAREST + "learner = nearest",
    "function with params": NEAREST + "learner = {'function': nearest, 'params': {'power': 1}}",
    "closure and globals": NEAREST
    + "scales = {'a': np.arange(4)}\n"
    + "def make(k): return lambda a, b, x, s: nearest(a * scales['a'], b, x + k, s)\n"
    + "learner = make(0.1)",
    "epochs": NEAREST + "def learner(*given):\n    yield from (nearest(*given, p) for p in (1, 2))",
    "linear": "learner, options = {'linear': {'steps': 5}}, {'loss': 'brier'}",
    "module": TORCH
    + """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList()
        self.layers.append(nn.Linear(4, 2))
    def forward(self, x):
        return self.layers[0](x)
learner = {'module': Net, 'epochs': 2}
""",
    "pixels": TORCH
    + "learner = {'module': lambda: nn.Linear(4, 2), 'epochs': 2}\n"
    + "x, options = (200 * x).astype(np.uint8), {'loss': 'brier'}",
    "tokens": TORCH
    + "learner, x = {'module': lambda: nn.EmbeddingBag(9, 2), 'epochs': 2}, (9 * x).astype(int)",
}


def measure(cell, **more):
    found = {"__name__": "__main__"}
    exec(compile(START + cell, "<cell>", "exec"), found)
    sizes = {"n": 12, "supersamples": 1, "masks": 2, "progress": False}
    return fcmi.measure(found["learner"], found["x"], found["y"], **sizes | found["options"] | more)
